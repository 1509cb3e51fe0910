import { ERRORS } from "./errors-script.js";
import { IMPORTS } from "./imports-script.js";
import { LIBRARIES } from "./libraries-script.js";

/**
 * A Python program, for 3.6 and later, that runs blocks of code in one main module.
 *
 * Each line of standard input is a request: `{ code, marker }`. All that the block prints goes to standard output,
 * errors included, and then the marker. The reply is one line on standard error: the marker, then JSON.
 *
 * - The workspace comes last in the import path, so that a `csv.py` there does not replace the real module.
 * - A last line that is an expression is printed, as in a notebook, unless it is the count that a `write` returns.
 * - `multiprocessing` forks, because its other methods need the main module as a file.
 * - A block ends as a script would: files that it left open are flushed, and its child processes are ended.
 */
export const KERNEL = String.raw`
import sys
sys.path[:] = [path for path in sys.path if path]
import ast, builtins, gc, importlib.machinery, io, itertools, json, linecache, os, signal, stat, time, types, warnings
requests, replies, output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(2), "wb"), os.dup(1)
os.dup2(1, 2)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
WORKSPACE, STDLIB, PID, open_file = os.path.join(os.getcwd(), ""), os.path.dirname(os.__file__), os.getpid(), open
IS_SANDBOXED = sys.argv.pop() == "sandboxed" and os.getppid() == 1
sys.path.append(os.getcwd())
kernel, main = sys.modules["__main__"], types.ModuleType("__main__")
main.__file__ = sys.argv[0] = WORKSPACE + "<code>"
sys.modules["__main__"] = main
${IMPORTS}${LIBRARIES}${ERRORS}
def open_streams():
    for number, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(output, number)
        stream = io.TextIOWrapper(io.FileIO(number, "w", False), "utf-8", "backslashreplace", write_through=True)
        setattr(sys, name, stream)
    sys.stdin = open_file(0, closefd=False)

def has_file_to_flush():
    try:
        import fcntl
        numbers = [int(name) for name in os.listdir("/dev/fd")]
    except (ImportError, OSError):
        return True
    for number in numbers:
        try:
            if stat.S_ISREG(os.fstat(number).st_mode) and fcntl.fcntl(number, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR):
                return True
        except OSError:
            pass
    return False

def flush_files():
    kinds = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    files = [value for value in gc.get_objects() if type(value) in kinds] if has_file_to_flush() else []
    for file in [sys.stdout, sys.stderr] + files:
        try:
            file.flush()
        except (ValueError, AttributeError):
            pass

def end_children():
    if "multiprocessing.util" in sys.modules:
        sys.modules["multiprocessing.util"]._run_finalizers(0)
    if IS_SANDBOXED:
        for _ in range(1000):
            try:
                os.kill(-1, signal.SIGKILL)
            except ProcessLookupError:
                return
            try:
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
            except ChildProcessError:
                pass
            time.sleep(0.001)
    elif hasattr(os, "killpg") and os.getpgrp() == PID:
        handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(PID, signal.SIGTERM)
        signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)

def execute(source, block):
    os.chdir(WORKSPACE)
    if ("multiprocessing" in source or "ProcessPool" in source) and hasattr(os, "fork"):
        import multiprocessing
        multiprocessing.set_start_method(None if "set_start_method" in source else "fork", force=True)
    linecache.cache[block] = (len(source), None, [line + "\n" for line in source.split("\n")], block)
    tree = ast.parse(source, block)
    last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    tree.body = list(refreshing_before_imports(tree.body))
    refresh_modules()
    exec(compile(tree, block, "exec"), vars(main))
    value = last and eval(compile(ast.Expression(last), block, "eval"), vars(main))
    if value is not None and not getattr(getattr(last, "func", None), "attr", "").startswith("write"):
        print(value)

def attempt(work, block, reply):
    try:
        work()
    except SystemExit as ending:
        is_number = isinstance(ending.code, int)
        reply["code"] = int(ending.code) if is_number else int(ending.code is not None)
        if reply["code"] and not is_number:
            print(ending.code, file=sys.stderr)
    except BaseException as error:
        reply["code"] = 1
        os.write(output, describe(error, block).encode("utf-8", "backslashreplace"))
        try:
            reply.update(missing_names(error))
        except Exception:
            pass

for count, line in enumerate(requests):
    request, block, reply = json.loads(line.decode()), "<code %d>" % count, {"code": 0}
    open_streams()
    attempt(lambda: execute(request["code"].lstrip("\ufeff"), block), block, reply)
    if os.getpid() != PID:
        os._exit(reply["code"])
    for step in (flush_files, close_figures, end_children):
        attempt(step, block, reply)
    reply["figures"], figures[:] = figures[:], []
    os.write(output, request["marker"].encode())
    replies.write(("\n" + request["marker"] + json.dumps(reply) + "\n").encode())
    replies.flush()
`;
