/**
 * The part of the kernel's script that reports errors, in few tokens.
 * - A traceback keeps the last frames of the code and the workspace, and a cause only if it passed through them.
 * - A warning is one line.
 * - For a missing file or column, the host gets the name that was asked for, and the columns of the tables at hand:
 *   the one that a library was working on, or else those in the code's variables.
 */
export const ERRORS = String.raw`
def clip(text, length):
    return text if len(text) <= length else text[:length * 2 // 3] + " ... " + text[-length // 3:]

def is_code(path):
    return path.startswith("<code") or (not path.startswith("<") and os.path.isfile(path) and is_own(path))

def describe(error, block, depth=0):
    import traceback
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_code(frame.filename)]
    if depth and not frames:
        return ""
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    text = describe(cause, block, 1) if cause is not None and not depth else ""
    if frames and not text:
        text = "Traceback (most recent call last):\n"
    for frame in frames[:1] + frames[1:][-2:]:
        place = "<earlier code>" if frame.filename != block and frame.filename.startswith("<") else frame.filename
        text += '  File "%s", line %s, in %s\n    %s\n' % (place, frame.lineno, frame.name, clip(frame.line or "", 200))
    text += clip("".join(traceback.format_exception_only(type(error), error)).rstrip(), 600) + "\n"
    return text.replace(block, "<code>").replace('File "' + WORKSPACE, 'File "')

def format_warning(message, category, *rest):
    return "%s: %s\n" % (category.__name__, clip(str(message).strip().split("\n")[0], 200))

warnings.formatwarning = format_warning
warnings.filterwarnings("ignore", "resource_tracker")

def missing_columns(error):
    import re
    if isinstance(error, KeyError) and error.args and isinstance(error.args[0], list):
        return [str(name)[:200] for name in error.args[0]]
    text = str(error.args[0] if isinstance(error, KeyError) and error.args else error)[:2000]
    for pattern in (
        r"None of \[\w*Index\(\[(.*?)\]", r"^\[(.*)\] not (?:in index|found in axis)", r"^Index\(\[(.*?)\]",
        r"Columns not found: (.*)", r"expected but not found: \[(.*)\]", r"None of \[(.*)\] are in the columns",
        r"'(?:DataFrame|DataFrameGroupBy)' object has no attribute ('.*')", r"\(s\) \[(.*)\] do not exist",
        r"unable to find column (\".*?\")",
    ):
        found = re.search(pattern, text, re.S)
        if found:
            return [name for _, name in re.findall(r"(['\"])(.*?)\1", found.group(1))]
    found = re.search(r"Column not found: (.*)|Could not interpret (?:value|input) .(.*?).(?: for|$)", text)
    if found:
        return [found.group(1) or found.group(2)]
    if type(error).__name__ == "UndefinedVariableError":
        return re.findall(r"name '(?:BACKTICK_QUOTED_STRING_)?(.*)' is not", text)
    return [text] if isinstance(error, KeyError) and error.args and isinstance(error.args[0], str) else []

def tables_at(error):
    import re, traceback
    steps = list(traceback.walk_tb(error.__traceback__))
    own = [index for index, (frame, _) in enumerate(steps) if is_code(frame.f_code.co_filename)]
    if not own:
        return []
    frame, line = steps[own[-1]]
    words = re.findall(r"\w+", linecache.getline(frame.f_code.co_filename, line))
    variables = dict(frame.f_globals)
    variables.update(frame.f_locals)
    is_frame = lambda value: any(kind.__name__ == "DataFrame" for kind in type(value).__mro__)
    frames = [(name, value) for name, value in variables.items() if is_frame(value)]
    inner = [value for step, _ in steps[own[-1] + 1:] for value in step.f_locals.values() if is_frame(value)]
    if inner:
        found = [(next((name for name, value in frames if value is inner[0]), "the table"), inner[0])]
    else:
        rows = [(name, value) for name, value in variables.items() if name in words and isinstance(value, dict)]
        series = [(name, value) for name, value in variables.items() if name in words and type(value).__name__ == "Series"]
        found = [entry for entry in frames if entry[0] in words] + rows + series
    return [{
        "name": name,
        "kind": "Columns" if is_frame(value) else "Keys",
        "names": [str(key)[:200] for key in itertools.islice(value.columns if is_frame(value) else value.keys(), 2000)],
    } for name, value in found[:2]]

def missing_names(error):
    if isinstance(error, FileNotFoundError) and isinstance(error.filename, (str, os.PathLike)):
        return {"file": os.path.abspath(error.filename)}
    columns = missing_columns(error)
    return {"columns": columns[:20], "tables": tables_at(error)} if columns else {}
`;
