"""Draw docs/models.png from the table under "Choosing a model" in docs/accuracy.md."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[2] / "docs"


def table_rows():
    section = (DOCS / "accuracy.md").read_text().partition("### Choosing a model")[2].partition("\n#")[0]
    for line in [line for line in section.splitlines() if line.startswith("|")][2:]:
        name, ap, _, seconds = (cell.strip() for cell in line.strip("|").split("|"))
        mean_ap = float(ap.split()[0])
        yield name.replace("`", ""), "`" in name, mean_ap, float(seconds.replace(",", ""))


def main():
    names, ours, *columns = zip(*sorted(table_rows(), key=lambda row: row[2]), strict=True)
    colours = ["#3b7ddd" if own else "#9aa6b6" for own in ours]
    figure, axes = plt.subplots(1, 2, figsize=(9, 0.32 * len(names) + 0.9), sharey=True, layout="constrained")
    titles = "Average precision", "Training, seconds"
    for axis, title, values, form in zip(axes, titles, columns, ("{:.3f}", "{:,.0f}"), strict=True):
        axis.scatter(values, names, c=colours, s=45, zorder=2)
        for name, value in zip(names, values, strict=True):
            axis.annotate(form.format(value), (value, name), (7, -3), textcoords="offset points", fontsize=8)
        axis.set(title=title, xscale="linear" if axis is axes[0] else "log")
        axis.margins(x=0.2)
        axis.grid(axis="y", color="#eef1f5")
        axis.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "models.png", dpi=110)


if __name__ == "__main__":
    main()
