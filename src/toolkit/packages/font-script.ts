/** Fonts with Chinese characters that systems come with, best first. A collection may go by its Japanese name. */
const CHINESE_FONTS: readonly string[] = [
  ...["Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "Source Han Sans CN", "Microsoft YaHei", "PingFang SC"],
  ...["Noto Sans CJK JP", "Hiragino Sans GB", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "SimHei", "Heiti TC"],
  ...["Arial Unicode MS", "Droid Sans Fallback", "Noto Serif CJK SC", "Noto Serif CJK JP", "SimSun", "AR PL UMing CN"],
];

/** Further names that code asks for when it wants Chinese. */
const ALIASES: readonly string[] = [
  ...[
    "KaiTi",
    "FangSong",
    "STHeiti",
    "STSong",
    "Heiti SC",
    "Songti SC",
    "Microsoft JhengHei",
    "黑体",
    "宋体",
    "微软雅黑",
  ],
];

/** Prints whether matplotlib knows a Chinese font, and leaves its list of fonts in MPLCONFIGDIR. */
export const FONT_SURVEY = `
from matplotlib.font_manager import fontManager
print("tsmanus:%s" % any(font.name in ${JSON.stringify(CHINESE_FONTS)} for font in fontManager.ttflist))
`;

/**
 * The part of `sitecustomize` that acts when matplotlib loads its fonts.
 * - The list of fonts is copied from the cache, so a run changes only its own.
 * - A Chinese font follows whichever fonts a text has, so no style or setting can drop it.
 * - It also stands in for a well-known Chinese font, or a font file, that the machine lacks.
 * - A text with a formula has fonts of its own, which take Chinese characters from it too.
 * - Before version 3.6 a text has one font, so there it takes the place of the default in pictures.
 */
export const FONT_SETUP = `
CHINESE_FONTS = ${JSON.stringify(CHINESE_FONTS)}

def font_manager_spec(path):
    spec = PathFinder.find_spec("matplotlib.font_manager", path)
    if spec is None:
        return None
    execute = spec.loader.exec_module
    def exec_module(module):
        copy_font_list()
        execute(module)
        add_chinese_font(module)
    spec.loader.exec_module = exec_module
    return spec

def copy_font_list():
    import glob, matplotlib, shutil
    if setting("FONT_LIST"):
        for path in glob.glob(os.path.join(glob.escape(setting("FONT_LIST")), "fontlist*.json")):
            shutil.copy(path, matplotlib.get_cachedir())

def add_chinese_font(fonts):
    import copy
    manager, kind = fonts.fontManager, fonts.FontManager
    find = lambda: [font for name in CHINESE_FONTS for font in manager.ttflist if font.name == name]
    if not find() and os.path.isfile(setting("FONT")) and hasattr(manager, "addfont"):
        manager.addfont(setting("FONT"))
    known = find()
    if not known:
        return
    family = known[0].name
    for name in set(CHINESE_FONTS + ${JSON.stringify(ALIASES)}) - {font.name for font in manager.ttflist}:
        for font in [copy.copy(font) for font in known if font.name == family]:
            object.__setattr__(font, "name", name)
            manager.ttflist.append(font)
    findfont, find_all = kind.findfont, getattr(kind, "_find_fonts_by_props", None)

    def chinese(prop):
        prop = (fonts.FontProperties(**prop) if isinstance(prop, dict) else prop if hasattr(prop, "get_file")
                else fonts.FontProperties(prop)).copy()
        prop.set_file(None)
        prop.set_family(family)
        return findfont(manager, prop)

    def first_font(self, prop, *args, **options):
        found = findfont(self, prop, *args, **options)
        is_picture = sys._getframe(1).f_globals.get("__name__", "").endswith("backend_agg")
        is_default = is_picture and not find_all and hasattr(prop, "get_file") and os.path.basename(found).startswith(("DejaVuSans.", "DejaVuSans-Bold."))
        return chinese(prop) if is_default or not os.path.exists(found) else found

    def all_fonts(self, prop, *args, **options):
        found = [path for path in find_all(self, prop, *args, **options) if os.path.exists(path)]
        return found if chinese(prop) in found else found + [chinese(prop)]

    kind.findfont = first_font
    fonts.findfont = manager.findfont
    if find_all:
        kind._find_fonts_by_props = all_fonts
    if (3, 6) <= getattr(sys.modules["matplotlib"], "__version_info__", ()) < (3, 12):
        from matplotlib._mathtext import DejaVuFonts
        get_glyph = DejaVuFonts._get_glyph
        def glyph(self, fontname, font_class, sym):
            if len(sym) == 1 and (0x2E80 <= ord(sym) <= 0x9FFF or 0xFF00 <= ord(sym) <= 0xFFEF):
                return fonts.get_font(chinese(self.default_font_prop)), ord(sym), False
            return get_glyph(self, fontname, font_class, sym)
        DejaVuFonts._get_glyph = glyph
`;
