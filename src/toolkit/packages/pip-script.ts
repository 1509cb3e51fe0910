/**
 * Runs pip, or asks the index whether it has a project. It runs outside the sandbox, under `-I -S`, with a job as JSON
 * on standard input.
 * - It reads pip's settings itself, since an interpreter may come without pip. It then fetches a pinned pip.
 * - pip sees no installed package but those in the folder `held`, so it can change none.
 * - pip cannot start Python, which it does only to build a package from source. `--only-binary` alone would let a wheel
 *   depend on a source archive by its URL.
 */
export const PIP_SCRIPT = String.raw`
import json, os, sys
job = json.loads(sys.stdin.buffer.read().decode())
sys.prefix = sys.exec_prefix = job["prefix"]
import base64, configparser, glob, hashlib, html, netrc, re, runpy, ssl, subprocess, sysconfig, threading
from urllib.error import HTTPError
from urllib.parse import unquote, urldefrag, urljoin, urlsplit
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener, url2pathname

PIP_VERSION, PIP_SHA256 = (
    ("25.3", "9655943313a94722b7774661c21049070f6bbb0a1516bf02f7c8d5d9201514cd") if sys.version_info >= (3, 9)
    else ("21.3.1", "deaf32dcd9ab821e359cd8330786bcd077604b5c5730c0b096eda46f95c24a2d"))

def settings_files():
    env, home, named = os.environ, os.path.expanduser("~"), os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    if os.name == "nt":
        name, shared = "pip.ini", [env.get("ALLUSERSPROFILE", "") + "/pip"]
        own = [home + "/pip", env.get("APPDATA", "") + "/pip"]
    else:
        name, shared = "pip.conf", [path + "/pip" for path in env.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]
        shared += ["/etc", "/Library/Application Support/pip"]
        own = [home + "/.pip", env.get("XDG_CONFIG_HOME", home + "/.config") + "/pip", home + "/Library/Application Support/pip"]
    return [os.path.join(folder, name) for folder in shared + ([] if os.path.exists(named) else own) + [sys.prefix]] + [named]

def read_settings():
    parser = configparser.RawConfigParser()
    parser.optionxform = lambda key: key.lower().replace("_", "-").lstrip("-")
    parser.read(settings_files())
    pairs = [pair for name in ("global", "install") if parser.has_section(name) for pair in parser.items(name)]
    pairs += [(parser.optionxform(key[4:]), value) for key, value in os.environ.items() if key.startswith("PIP_")]
    return {key: value for key, value in pairs if value}

def fetch(url, settings, timeout):
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    request = Request(parts._replace(netloc=host).geturl(), headers={"Accept": "text/html, */*"})
    login = unquote(login) if ":" in login or not login else unquote(login) + ":"
    netrc_file = os.environ.get("NETRC") or os.path.expanduser("~/.netrc")
    if not login and os.path.isfile(netrc_file):
        login = ":".join((netrc.netrc(netrc_file).authenticators(parts.hostname) or ())[::2])
    if login:
        request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
    context = ssl.create_default_context()
    bundle = settings.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    if bundle:
        context.load_verify_locations(**{"capath" if os.path.isdir(bundle) else "cafile": os.path.expanduser(bundle)})
    if "client-cert" in settings:
        context.load_cert_chain(os.path.expanduser(settings["client-cert"]))
    if {host, parts.hostname} & set(settings.get("trusted-host", "").split()):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    proxies = dict.fromkeys(["http", "https"], settings["proxy"]) if "proxy" in settings else None
    return build_opener(HTTPSHandler(context=context), ProxyHandler(proxies)).open(request, timeout=timeout)

def is_remote(place):
    return place.startswith(("http://", "https://"))

def path_of(place):
    return url2pathname(urlsplit(place).path) if place.startswith("file:") else os.path.expanduser(place)

def places_of(project, settings):
    indexes = [settings.get("index-url", "https://pypi.org/simple")] + settings.get("extra-index-url", "").split()
    if settings.get("no-index", "").lower() in ("1", "y", "yes", "t", "true", "on"):
        indexes = []
    return settings.get("find-links", "").split() + [index.rstrip("/") + "/" + project + "/" for index in indexes]

def files_at(place, settings, timeout):
    if not is_remote(place):
        return glob.glob(os.path.join(glob.escape(path_of(place)), "*"))
    with fetch(place, settings, timeout) as response:
        page = response.read().decode("utf-8", "replace")
        # Links on the index's own host need its login too.
        base = place if urlsplit(response.url).hostname == urlsplit(place).hostname else response.url
    return [urldefrag(urljoin(base, html.unescape(link)))[0] for link in re.findall(r"href=[\"']([^\"']+)", page)]

def ask(place, project, settings):
    try:
        if is_remote(place):
            fetch(place, settings, job["seconds"]).close()
            return "found"
        names = [re.sub(r"[_.-]+", "-", os.path.basename(path)).lower() for path in files_at(place, settings, 0)]
        return "found" if any(re.match(re.escape(project) + r"-\d", name) for name in names) else "offline"
    except HTTPError as error:
        return "absent" if error.code == 404 else "offline" if error.code >= 500 else "found"
    except Exception as error:
        # pip may have a certificate or a login that this script lacks, and says so itself if it has not.
        reason = getattr(error, "reason", error)
        is_own = isinstance(error, ssl.SSLError) or isinstance(reason, ssl.SSLError) or not isinstance(reason, OSError)
        return "found" if is_own else "offline"

def probe(project):
    import queue, time
    settings, answers, seen = read_settings(), queue.Queue(), set()
    places, end = places_of(project, settings), time.monotonic() + job["seconds"]
    for place in places:
        threading.Thread(target=lambda place=place: answers.put(ask(place, project, settings)), daemon=True).start()
    try:
        for _ in places:
            if "found" not in seen:
                seen.add(answers.get(timeout=max(0, end - time.monotonic())))
    except queue.Empty:
        pass
    print("tsmanus:" + next((answer for answer in ("found", "absent") if answer in seen), "offline"), flush=True)
    os._exit(0)

def download_pip():
    settings, name, problem = read_settings(), "pip-%s-py3-none-any.whl" % PIP_VERSION, "the index does not list it"
    for place in places_of("pip", settings):
        try:
            for link in files_at(place, settings, 60):
                if not urlsplit(link).path.endswith(name):
                    continue
                with fetch(link, settings, 60) if is_remote(link) else open(path_of(link), "rb") as source:
                    wheel = source.read()
                if hashlib.sha256(wheel).hexdigest() != PIP_SHA256:
                    raise ValueError("its checksum is wrong")
                with open(name, "wb") as file:
                    file.write(wheel)
                return os.path.abspath(name)
        except Exception as error:
            problem = error
    sys.exit("ERROR: This Python has no pip, and %s could not be fetched: %s" % (name, problem))

def find_pip():
    ensurepip = os.path.join(os.path.dirname(os.__file__), "ensurepip")
    folders = [os.path.join(ensurepip, "_bundled"), sysconfig.get_config_var("WHEEL_PKG_DIR")] if os.path.isdir(ensurepip) else []
    wheels = [path for folder in folders if folder for path in glob.glob(os.path.join(glob.escape(folder), "pip-*.whl"))]
    recent = [path for path in wheels if int(re.search(r"\d+", os.path.basename(path)).group()) >= 22]
    return (recent or glob.glob(os.path.join(glob.escape(os.getcwd()), "pip-*.whl")) or [download_pip()])[0]

def refuse_builds(start):
    def guarded(self, args, *rest, **options):
        if args[0] == sys.executable:
            raise OSError("it would have to be built from source, which is not allowed")
        start(self, args, *rest, **options)
    return guarded

if "probe" in job:
    probe(job["probe"])
subprocess.Popen.__init__ = refuse_builds(subprocess.Popen.__init__)
sys.path.append(job["held"])
sys.argv[1:] = job["args"]
runners = [os.path.join(folder, "pip", "__pip-runner__.py") for folder in job["libraries"]]
for runner in filter(os.path.isfile, runners):
    runpy.run_path(runner, run_name="__main__")
sys.path.insert(0, find_pip())
runpy.run_module("pip", run_name="__main__", alter_sys=True)
`;
