/**
 * The part of the kernel's script that watches imports.
 * - A library in `ON_IMPORT` is set up when the code first imports it, so that no other call pays for it.
 * - When a module of the workspace has been edited, all of the workspace's modules are loaded anew, since they may
 *   import each other. Names that stand for those modules, or for their functions and classes, follow.
 */
export const IMPORTS = `
ON_IMPORT = {}
own_modules = {}
Loader = importlib.machinery.SourceFileLoader
execute_module = Loader.exec_module

def is_own(path):
    return os.path.abspath(path).startswith(WORKSPACE) and "site-packages" not in path and not path.startswith(STDLIB)

def version_of(path):
    try:
        with open_file(path, "rb") as file:
            return file.read()
    except OSError:
        return None

def exec_module(loader, module):
    if is_own(loader.path):
        path = os.path.abspath(loader.path)
        own_modules[module.__name__] = (path, version_of(path))
    execute_module(loader, module)
    if module.__name__ in ON_IMPORT:
        ON_IMPORT[module.__name__](module)

Loader.exec_module = exec_module

def refresh_modules():
    importlib.invalidate_caches()
    if all(version_of(path) == version for path, version in own_modules.values()):
        return
    stale = {name: sys.modules.pop(name) for name in own_modules if name in sys.modules}
    own_modules.clear()
    imported = []
    for name, value in list(vars(main).items()):
        if isinstance(value, types.ModuleType) and value.__name__ in stale:
            imported.append((name, value.__name__, None))
        elif isinstance(value, (type, types.FunctionType)):
            if getattr(stale.get(value.__module__), value.__name__, None) is value:
                imported.append((name, value.__module__, value.__name__))
    for name, origin, member in imported:
        try:
            module = importlib.import_module(origin)
            for part in [] if member else [part for part in stale if part.startswith(origin + ".")]:
                importlib.import_module(part)
            setattr(main, name, getattr(module, member) if member else module)
        except (Exception, SystemExit) as error:
            delattr(main, name)
            print("[%s is gone, because %s changed: %s]" % (name, origin, clip(str(error), 150)))

def refreshing_before_imports(statements):
    for statement in statements:
        if isinstance(statement, (ast.Import, ast.ImportFrom)) and getattr(statement, "module", "") != "__future__":
            yield ast.parse("__refresh_modules__()").body[0]
        yield statement

builtins.__refresh_modules__ = refresh_modules
`;
