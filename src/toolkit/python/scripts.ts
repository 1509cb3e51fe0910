/**
 * Reports where an interpreter keeps its files. It runs outside the sandbox, under `-S`, and so takes care to import
 * nothing that a model could have written: not from the current directory, and no `sitecustomize`.
 */
export const PROBE = `
import sys
sys.path[:] = [path for path in sys.path if path]
import json, os, site
site.execsitecustomize = site.execusercustomize = lambda: None
site.main()
libraries = sys.path + ([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        libraries += [path + end for path in getattr(module, "MAPPING", {}).values() for end in ("", ".py")]
os.write(1, ("\\ntsmanus:" + json.dumps({
    "executable": sys.executable,
    "version": list(sys.version_info[:3]),
    "prefixes": [sys.prefix, sys.exec_prefix, getattr(sys, "base_prefix", sys.prefix)],
    "libraries": libraries,
    "userBase": site.getuserbase(),
}) + "\\n").encode())
`;

/**
 * Runs the code on standard input as the main module, so that its size is free and no file is left behind.
 * - Errors go the way of the output, which keeps the two in order.
 * - The workspace comes last in the import path, so that a `csv.py` there does not replace the real module.
 * - A last line that is an expression is printed, as in a notebook, unless it is the count that a `write` returns.
 * - A traceback keeps only the frames of the code and the workspace. Those of libraries are most of its length.
 * - `multiprocessing` forks, because its other methods need the main module as a file.
 */
export const LAUNCHER = `
import sys
sys.path[:] = [path for path in sys.path if path]
import os
os.dup2(1, 2)
source = sys.stdin.buffer.read().decode("utf-8-sig")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
if ("multiprocessing" in source or "ProcessPool" in source) and "set_start_method" not in source and hasattr(os, "fork"):
    import multiprocessing
    multiprocessing.set_start_method("fork")
import ast, linecache
linecache.cache["<code>"] = (len(source), None, [line + "\\n" for line in source.split("\\n")], "<code>")
sys.path.append(os.getcwd())
workspace = os.path.join(os.getcwd(), "")
launcher, main = sys.modules["__main__"], type(sys)("__main__")
main.__file__ = sys.argv[0] = os.path.join(os.getcwd(), "<code>")
sys.modules["__main__"] = main
try:
    tree = ast.parse(source, "<code>")
    last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, "<code>", "exec"), main.__dict__)
    value = last and eval(compile(ast.Expression(last), "<code>", "eval"), main.__dict__)
    if value is not None and not getattr(getattr(last, "func", None), "attr", "").startswith("write"):
        print(value)
except SystemExit:
    raise
except BaseException as error:
    import traceback
    report = link = traceback.TracebackException(type(error), error, error.__traceback__.tb_next)
    while link is not None:
        link.stack[:] = [frame for frame in link.stack if frame.filename.startswith(("<code>", workspace))]
        link = link.__cause__ or link.__context__
    sys.__stderr__.writelines(report.format())
    sys.exit(1)
`;
