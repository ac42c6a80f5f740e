"""Time how long each live widget takes to redraw. Name chapters to run only those."""

import sys

import nbformat

from cvbook.publish.refresh import execute
from cvbook.publish.sources import notebooks

MEASURE = """
import gc, statistics, time, ipywidgets

for widget in [thing for thing in gc.get_objects() if type(thing) is ipywidgets.VBox]:
    control, times = widget.children[0], []
    for _ in range(7):
        began = time.perf_counter()
        control.index = (control.index + 1) % len(control.options)
        times.append(time.perf_counter() - began)
    print(f"{control.description} | {1e3 * statistics.median(times):.0f} |")
"""

if __name__ == "__main__":
    print("| Chapter | Slider | Median redraw, ms |\n|---|---|--:|")
    for path in notebooks():
        if path.stem in sys.argv[1:] or not sys.argv[1:]:
            notebook = nbformat.read(path, as_version=4)
            notebook.cells.append(nbformat.v4.new_code_cell(MEASURE))
            execute(notebook)
            for line in "".join(o.get("text", "") for o in notebook.cells[-1].outputs).splitlines():
                print(f"| {path.stem} | {line}", flush=True)
