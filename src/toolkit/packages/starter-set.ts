import type { Versions } from "./inventory.js";

export interface StarterPackage {
  readonly name: string;
  readonly module: string;
  /** Code that uses it without importing it, mostly through pandas. */
  readonly usedBy?: RegExp;
}

export const STARTER_SET: readonly StarterPackage[] = [
  { name: "pandas", module: "pandas" },
  { name: "numpy", module: "numpy" },
  { name: "scipy", module: "scipy", usedBy: /\b(kendall|spearman|kde|interpolate)\b/ },
  { name: "scikit-learn", module: "sklearn" },
  { name: "matplotlib", module: "matplotlib", usedBy: /\.(plot|hist|boxplot)[(.]|\b(pylab|seaborn|mpl_toolkits)\b/ },
  { name: "seaborn", module: "seaborn" },
  { name: "openpyxl", module: "openpyxl", usedBy: /\b(read_excel|to_excel|ExcelFile|ExcelWriter)\b/ },
  { name: "xlrd", module: "xlrd", usedBy: /\.xls["']/i },
  { name: "tabulate", module: "tabulate", usedBy: /\bto_markdown\b/ },
];

const EVERY_PYTHON = "python-dateutil=2.9.0.post0 pytz=2025.2 six=1.17.0 tzdata=2025.3";

/**
 * The set with all that it depends on, by Python's minor version. A row holds what differs from the rows before it.
 * pandas stays at version 2, since models write code for that.
 */
const PINS: readonly (readonly [sinceMinor: number, pins: string])[] = [
  [
    6,
    `${EVERY_PYTHON} cycler=0.11.0 et-xmlfile=1.1.0 joblib=1.1.1 kiwisolver=1.3.1 matplotlib=3.3.4 numpy=1.19.5
    openpyxl=3.1.3 pandas=1.1.5 pillow=8.4.0 pyparsing=3.1.4 scikit-learn=0.24.2 scipy=1.5.4 seaborn=0.11.2
    tabulate=0.8.10 threadpoolctl=3.1.0 xlrd=1.2.0`,
  ],
  [
    7,
    `fonttools=4.38.0 joblib=1.3.2 kiwisolver=1.4.5 matplotlib=3.5.3 numpy=1.21.6 packaging=24.0 pandas=1.3.5
    pillow=9.5.0 scikit-learn=1.0.2 scipy=1.7.3 seaborn=0.12.2 tabulate=0.9.0 typing-extensions=4.7.1 xlrd=2.0.2`,
  ],
  [
    8,
    `contourpy=1.1.1 cycler=0.12.1 et-xmlfile=2.0.0 fonttools=4.57.0 importlib-resources=6.4.5 joblib=1.4.2
    kiwisolver=1.4.7 matplotlib=3.7.5 numpy=1.24.4 openpyxl=3.1.5 packaging=26.0 pandas=2.0.3 pillow=10.4.0
    scikit-learn=1.3.2 scipy=1.10.1 seaborn=0.13.2 threadpoolctl=3.5.0 typing-extensions=4.13.2 zipp=3.20.2`,
  ],
  [
    9,
    `contourpy=1.3.0 fonttools=4.60.2 importlib-resources=6.5.2 joblib=1.5.3 matplotlib=3.9.4 numpy=2.0.2 pandas=2.3.3
    pillow=11.3.0 pyparsing=3.3.2 scikit-learn=1.6.1 scipy=1.13.1 threadpoolctl=3.6.0 typing-extensions=4.15.0 zipp=3.23.0`,
  ],
  [
    10,
    "contourpy=1.3.2 fonttools=4.61.1 kiwisolver=1.4.9 matplotlib=3.10.8 numpy=2.2.6 pillow=12.1.0 scikit-learn=1.7.2 scipy=1.15.3",
  ],
  [11, "contourpy=1.3.3 numpy=2.4.2 scikit-learn=1.8.0 scipy=1.17.0"],
];

export function pinsFor(pythonVersion: string): Versions {
  const minor = Number(pythonVersion.split(".")[1]);
  const pins = PINS.filter(([since]) => since <= minor).flatMap(([, row]) => row.split(/\s+/));
  return new Map(pins.map((pin) => pin.split("=") as [string, string]));
}
