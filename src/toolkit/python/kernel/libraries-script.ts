export const MAX_FIGURES = 4;

/**
 * The part of the kernel's script that sets up pandas and matplotlib.
 * - pandas prints each row of a modest frame on one line, with all its columns.
 * - `show()` hands the figures to the host. It closes them, as the end of a block does, so that the next chart is not
 *   drawn over the last. A `plt.savefig()` after that saves the last figure instead of an empty one.
 */
export const LIBRARIES = `
figures = []
closed_figure = []

def set_up_pandas(pandas):
    if hasattr(pandas, "set_option"):
        pandas.set_option("display.max_columns", 40, "display.width", 10000, "display.max_rows", 60)

def capture(figure, *args, **options):
    if len(figures) < ${MAX_FIGURES}:
        import base64
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=min(100, 1600 / max(figure.get_size_inches())))
        figures.append(base64.b64encode(image.getvalue()).decode())

def close_figures():
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and pyplot.get_fignums():
        closed_figure[:] = [pyplot.gcf()]
        pyplot.close("all")

def set_up_pyplot(pyplot):
    save_current = pyplot.savefig

    def show(*args, **options):
        for number in pyplot.get_fignums():
            capture(pyplot.figure(number))
        close_figures()

    def savefig(*args, **options):
        save = closed_figure[0].savefig if closed_figure and not pyplot.get_fignums() else save_current
        return save(*args, **options)

    pyplot.show, pyplot.savefig, pyplot.Figure.show = show, savefig, capture

ON_IMPORT.update({"pandas": set_up_pandas, "matplotlib.pyplot": set_up_pyplot})
`;
