"""Chapter 14: the steps of an experiment, and resemblance."""

from tools.diagrams import CONTENT, LOSS, MOTION, Canvas, around, drawing

WAVE, OTHER = (0.0, 0.5, 1.0), (1.0, 0.1, 0.1)


@drawing(
    "A folder is split into training, validation and test clips. Training clips give six runs, "
    "validation clips pick one of them to probe and export, and test clips give the table that is "
    "reported.",
    height=330,
)
def three_splits(d: Canvas) -> None:
    folder = d.box(220, 24, "a folder of videos")
    d.note(312, 24, "inspect", align="left")
    names = {75: "training clips", 220: "validation clips", 365: "test clips"}
    train, val, test = (d.box(x, 98, name, w=126) for x, name in names.items())
    for split in (train, val, test):
        d.arrow(folder, split)
    runs = d.box(75, 190, "2 models,\n3 seeds each", LOSS, w=126)
    pick = d.box(220, 190, "the best step\nand model", LOSS, w=126)
    table = d.box(365, 190, "the table\nthat you report", LOSS, w=126)
    d.arrow(train, runs, "train")
    d.arrow(val, pick, "compare")
    d.arrow(test, table, "compare")
    d.arrow(runs, pick)
    d.arrow(pick, table)
    d.arrow(pick, d.box(125, 296, "what each\ncode knows", w=126), "probe", flip=True)
    d.arrow(pick, d.box(315, 296, "one file\nto hand on", w=126), "export")


@drawing(
    "A source and a driver give a swap. Its colours should be like the source's, and its optical "
    "flow like the driver's.",
    height=200,
)
def resemblance(d: Canvas) -> None:
    source, driver = around(*d.strip(80, 46, OTHER, 0)), around(*d.strip(360, 46, WAVE, 1))
    model, swap = d.box(220, 46, "model"), around(*d.strip(220, 146, WAVE, 0))
    for x, y, name in ((80, 14, "source"), (360, 14, "driver"), (220, 180, "swap")):
        d.note(x, y, name)
    d.arrow(source, model)
    d.arrow(driver, model)
    d.arrow(model, swap)
    d.arrow(source, swap, "alike in\ncolours", CONTENT, via=[(80, 146)], dashed=True, both=True)
    d.arrow(
        driver, swap, "alike in\noptical flow", MOTION, via=[(360, 146)], dashed=True, both=True
    )
