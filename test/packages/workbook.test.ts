import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { probeIndex } from "../../src/toolkit/packages/pip.js";
import { findInterpreter } from "../../src/toolkit/python/interpreter.js";
import { BIN, call } from "../cli/support.js";
import { requires, scratchDir } from "../support/environment.js";
import { requiresPython } from "../toolkit/python-support.js";
import { command, python, zip } from "./support.js";

const SYSTEM_PYTHON = "/usr/bin/python3";

const SHEETS = {
  一月: [["一月销售报表"], [], ["地区", "销量"], [" 华东 ", 30], ["华北", "20"], [], ["华北", "20"]],
  二月: [["二月销售报表"], [], ["地区", "销量"], ["华东", 5], ["华南", "暂无"]],
  三月: [["三月销售报表"], [], ["地区", "销量"], ["华南", 12], ["华北 ", 1]],
};

const CLEAN = `
import pandas as pd
sheets = pd.read_excel("sales.xlsx", sheet_name=None, header=2)
rows = pd.concat([sheet.assign(月份=name) for name, sheet in sheets.items()])
rows["地区"] = rows["地区"].str.strip()
rows["销量"] = pd.to_numeric(rows["销量"], errors="coerce")
rows.dropna().drop_duplicates().to_excel("cleaned.xlsx", index=False)
`;

const CHART_AND_REPORT = `
import pandas as pd
totals = pd.read_excel("cleaned.xlsx").groupby("地区")["销量"].sum()
totals.plot.bar(title="各地区销量").figure.savefig("chart.png")
open("report.md", "w").write(totals.to_markdown() + "\\n\\n合计 %d\\n" % totals.sum())
`;

/** A missing character is drawn as a box, the same for all, so two Chinese titles would give one picture. */
const FONT_TRIAL = `
import io, matplotlib.pyplot as plt
from matplotlib.font_manager import FontProperties
def picture(title, **options):
    figure = plt.figure(figsize=(1, 1))
    figure.text(0, 0.5, title, **options)
    data = io.BytesIO()
    figure.savefig(data, format="raw")
    plt.close()
    return data.getvalue()
differs = lambda end="", **options: picture("华东" + end, **options) != picture("销量" + end, **options)
seen = [differs(), differs(" $m^2$"), differs(family="serif"), differs(fontproperties=FontProperties(fname="simhei.ttf"))]
plt.rcParams["font.sans-serif"] = ["SimHei"]
seen.append(differs("\\u2212"))
plt.style.use(["default", "ggplot"])
print(seen + [differs()])
`;
const ALL_DRAWN = /^\[(True, ){5}True\]\s*$/;

/** A copy of the system's Python that has no package, no pip and no ensurepip. */
function barePython() {
  const folder = scratchDir();
  const code = "import os; print(os.path.dirname(os.__file__))";
  const stdlib = execFileSync(SYSTEM_PYTHON, ["-c", code], { encoding: "utf8" }).trim();
  cpSync(realpathSync(SYSTEM_PYTHON), join(folder, "bin/python3"));
  const filter = (path) => !/\/(ensurepip|site-packages|test|config-3[^/]*|sitecustomize\.py)$/.test(path);
  cpSync(stdlib, join(folder, "lib", basename(stdlib)), { recursive: true, filter });
  return join(folder, "bin");
}

function writeWorkbook(path) {
  const [main, office] = ["spreadsheetml/2006/main", "officeDocument/2006/relationships"].map(
    (name) => `http://schemas.openxmlformats.org/${name}`,
  );
  const cell = (value) =>
    typeof value === "number"
      ? `<c><v>${value}</v></c>`
      : `<c t="inlineStr"><is><t xml:space="preserve">${value}</t></is></c>`;
  const each = (text) =>
    Object.keys(SHEETS)
      .map((name, index) => text(index + 1, name))
      .join("");
  const links = (text) =>
    `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">${text}</Relationships>`;
  const type = (part, kind) =>
    `<Override PartName="/xl/${part}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${kind}+xml"/>`;
  const files = {
    "[Content_Types].xml": `<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">${type("workbook", "sheet.main")}${each((n) => type(`sheet${n}`, "worksheet"))}</Types>`,
    "_rels/.rels": links(`<Relationship Id="r" Type="${office}/officeDocument" Target="xl/workbook.xml"/>`),
    "xl/_rels/workbook.xml.rels": links(
      each((n) => `<Relationship Id="r${n}" Type="${office}/worksheet" Target="sheet${n}.xml"/>`),
    ),
    "xl/workbook.xml": `<workbook xmlns="${main}" xmlns:r="${office}"><sheets>${each((n, name) => `<sheet name="${name}" sheetId="${n}" r:id="r${n}"/>`)}</sheets></workbook>`,
  };
  for (const [index, rows] of Object.values(SHEETS).entries()) {
    const data = rows.map((row, at) => `<row r="${at + 1}">${row.map(cell).join("")}</row>`).join("");
    files[`xl/sheet${index + 1}.xml`] = `<worksheet xmlns="${main}"><sheetData>${data}</sheetData></worksheet>`;
  }
  zip({ [path]: files });
}

test("on a bare Python, a workbook becomes a clean one, a Chinese chart and a report", {
  timeout: 900_000,
}, async (context) => {
  requiresPython(context);
  requires(context, existsSync(SYSTEM_PYTHON), SYSTEM_PYTHON);
  requires(context, (await probeIndex(await findInterpreter(), "pandas")) === "found", "a package index");
  const bin = barePython();
  for (const module of ["pip", "ensurepip", "numpy"]) {
    expect(spawnSync(join(bin, "python3"), ["-s", "-c", `import ${module}`]).status, module).toBe(1);
  }
  const settings = Object.entries(process.env).filter(([name]) => /^(PIP_|SSL_)|_(PROXY|CA_BUNDLE)$/i.test(name));
  const { p, run, start, cache } = await command({
    ...Object.fromEntries(settings),
    XDG_CONFIG_HOME: process.env.XDG_CONFIG_HOME ?? join(homedir(), ".config"),
    NO_PROXY: `127.0.0.1,${process.env.NO_PROXY ?? ""}`,
    PATH: `${bin}:${process.env.PATH}`,
  });
  writeWorkbook(join(p.dir, "sales.xlsx"));
  const args = ["--actions", "tools", "--workspace", "ws"];
  const files = ["cleaned.xlsx", "chart.png", "report.md"];
  const job = await run(
    [python(CLEAN), python(CHART_AND_REPORT), call("terminate", { status: "success", answer: "68", files })],
    {
      args: [...args, "--file", "sales.xlsx"],
    },
  );
  expect(job.code, job.stderr).toBe(0);
  expect(job.stderr).toMatch(/Installing pandas.*Unpacking.*Installed/s);
  expect(job.results.join()).not.toMatch(/missing from|findfont|Traceback/);
  const made = (name) => readFileSync(join(p.dir, "ws", name));
  expect(made("report.md").toString()).toMatch(/华东 +\| +35 .*华北 +\| +21 .*华南 +\| +12 .*合计 68/s);
  expect(made("chart.png").subarray(1, 4).toString()).toBe("PNG");

  // The next run loads the lasting list of fonts, whatever this one does to its own and tries on that.
  const spoil = `
import glob, os, matplotlib, matplotlib.font_manager, openpyxl
print(list(openpyxl.load_workbook("cleaned.xlsx").active.values))
for path in glob.glob(matplotlib.get_cachedir() + "/*.json") + glob.glob(os.environ["TSMANUS_FONT_LIST"] + "/*.json"):
    open(path, "w").write("spoilt")`;
  const [rows] = (await run([python(spoil)], { args })).results;
  expect(rows).toContain(
    "[('地区', '销量', '月份'), ('华东', 30, '一月'), ('华北', 20, '一月'), ('华东', 5, '二月'), ('华南', 12, '三月'), ('华北', 1, '三月')]",
  );
  expect(rows).toContain("Read-only file system");
  const listening = "import logging\nlogging.basicConfig(level='INFO')\n";
  expect((await run([python(listening + FONT_TRIAL)], { args })).results[0]).toMatch(ALL_DRAWN);

  const withoutFonts = (words, { env }) => {
    const hiding = ["/usr/share/fonts", "/usr/local/share/fonts"]
      .filter(existsSync)
      .flatMap((path) => ["--tmpfs", path]);
    const line = ["bwrap", "--dev-bind", "/", "/", ...hiding, process.execPath, BIN, ...words];
    return { child: undefined, done: p.shell(line.map((word) => `'${word}'`).join(" "), { env }) };
  };
  expect((await start([python(FONT_TRIAL)], { args }, withoutFonts as any).ended).results[0]).toMatch(ALL_DRAWN);
  expect(readdirSync(cache, { recursive: true }).join()).toContain("font/NotoSansCJK-Regular.ttc");
});
