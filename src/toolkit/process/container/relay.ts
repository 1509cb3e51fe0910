import { once } from "node:events";
import { createInterface } from "node:readline";
import { Duplex, type Readable, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { listeningPorts } from "../network/ports.js";
import { isRunning, killGroup } from "../run-process.js";
import { PROXY_PORT } from "../sandbox.js";
import { type Container, type Engine, unavailable } from "./engine.js";

/** Prints a line when it is ready, and one for each connection to the proxy's port, which it hands to the next pipe. */
const LISTENER = `
import array, os, socket, sys, threading
proxy, pipes = socket.socket(), socket.socket(socket.AF_UNIX)
for server, address in ((proxy, ("127.0.0.1", ${PROXY_PORT})), (pipes, "/tmp/pipes")):
    server.bind(address)
    server.listen(128)
pipes.settimeout(60)
threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0))).start()
print(flush=True)
while True:
    with proxy.accept()[0] as client:
        print(flush=True)
        try:
            with pipes.accept()[0] as pipe:
                pipe.sendmsg([b"+"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [client.fileno()]))])
        except OSError:
            pass
`;

/** Joins its streams to a port, or else to the listener's next connection. Its first byte says that it has one. */
const PIPE = `
import array, os, socket, sys, threading
if sys.argv[1:]:
    try:
        peer = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    except OSError:
        peer = socket.create_connection(("::1", int(sys.argv[1])))
else:
    pipes = socket.socket(socket.AF_UNIX)
    pipes.connect("/tmp/pipes")
    peer = socket.socket(fileno=array.array("i", pipes.recvmsg(1, socket.CMSG_LEN(4))[1][0][2])[0])
def send():
    for data in iter(lambda: os.read(0, 65536), b""):
        peer.sendall(data)
    peer.shutdown(socket.SHUT_WR)
threading.Thread(target=send, daemon=True).start()
data = b"+"
while data:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
    data = peer.recv(65536)
`;

/**
 * A container that holds a run's network. The engine may be in a virtual machine, where only a command's streams
 * reach. So each connection in or out is one `exec`.
 */
export class Relay {
  readonly #engine: Engine;
  readonly #python: string;
  readonly #container: Container;

  static async open(engine: Engine, python: string, toProxy: (connection: Duplex) => void): Promise<Relay> {
    const flags = ["--network=none", "--tmpfs=/tmp:rw,mode=1777"];
    const container = await engine.launch(flags, python, ["-I", "-S", "-c", LISTENER]);
    const relay = new Relay(engine, python, container);
    const problem = text(container.child.stderr as Readable).catch(() => "");
    const lines = createInterface({ input: container.child.stdout as Readable });
    const isReady = await Promise.race([once(lines, "line").then(() => true), container.ended.then(() => false)]);
    if (!isReady) throw unavailable(`The sandbox failed to start, so nothing ran: ${(await problem).trim()}`);
    lines.on("line", () => void relay.#pipe().then((connection) => connection && toProxy(connection)));
    return relay;
  }

  private constructor(engine: Engine, python: string, container: Container) {
    this.#engine = engine;
    this.#python = python;
    this.#container = container;
  }

  /** The value of `--network` that joins it. */
  get network(): string {
    return `container:${this.#container.name}`;
  }

  connect(port: number): Promise<Duplex | undefined> {
    return this.#pipe(String(port));
  }

  async ports(): Promise<number[]> {
    const { output } = await this.#engine.run("exec", this.#container.name, "cat", "/proc/net/tcp", "/proc/net/tcp6");
    return listeningPorts(output);
  }

  async close(): Promise<void> {
    if (isRunning(this.#container.child)) killGroup(this.#container.child);
    await this.#container.ended;
  }

  async #pipe(...port: readonly string[]): Promise<Duplex | undefined> {
    const command = [this.#python, "-I", "-S", "-c", PIPE, ...port];
    const started = await this.#engine.start("exec", "-i", this.#container.name, ...command).catch(() => undefined);
    if (!started) return undefined;
    const { child, ended } = started;
    const [readable, writable] = [child.stdout as Readable, child.stdin as Writable];
    child.stderr?.resume();
    await Promise.race([once(readable, "readable"), ended]).catch(() => undefined);
    if (String(readable.read(1)) === "+") return Duplex.from({ readable, writable }).on("error", () => undefined);
    if (isRunning(child)) killGroup(child);
    return undefined;
  }
}
