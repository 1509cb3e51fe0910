import express from "express";
import { createHandler } from "tsmanus/server";
import { closeOnSigterm, port, runtime } from "./agent.mjs";

const handler = createHandler(runtime, { token: process.env.TSMANUS_TOKEN });

const app = express();
app.use(express.json());
app.use("/agent", handler.listener);
app.post("/echo", (request, response) => response.json(request.body));

const server = app.listen(port, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/agent/`));
closeOnSigterm(handler);
