#!/usr/bin/env node
import { main } from "./cli/main.js";

// Ended outright, since a config file may hold a pool or a timer open.
process.exit(await main(process.argv.slice(2)));
