"""Run inside each notebook's kernel, after its last cell."""


def move_every_control(expected):
    import gc

    from ipywidgets import VBox

    widgets = [thing for thing in gc.get_objects() if type(thing) is VBox]
    assert len(widgets) == expected, f"{len(widgets)} live widgets, but {expected} stored"
    for widget in widgets:
        *controls, picture = widget.children
        first = picture.value
        for control in controls:
            start = control.index
            control.index = start + 1 if start + 1 < len(control.options) else start - 1
            assert picture.value != first, f"{control.description} does not change its figure"
            control.index = start
            assert picture.value == first, f"a later cell changed what {control.description} draws"
