"""Small SVG plots that use the page's colours."""

from collections.abc import Callable, Sequence

from matplotlib.ticker import MaxNLocator

from kgner.base.markup import Child, Html, h

WIDTH, HEIGHT = 360, 200
LEFT, RIGHT, TOP, BOTTOM = 44, WIDTH - 14, 26, HEIGHT - 34  # the edges of the plotting area
Point = tuple[float, float]
Scale = Callable[[float], float]  # from a data value to an SVG coordinate


def render_plot(
    x_range: Point,
    y_range: Point,
    captions: tuple[str, str],
    render_marks: Callable[[Scale, Scale], Child],
    has_integer_x: bool = False,
) -> Html:
    """Render axes with the x and y `captions`. `render_marks` receives the x and y scales."""
    x_ticks = MaxNLocator(5, integer=has_integer_x).tick_values(*x_range)
    y_ticks = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(y_range[0], max(y_range[1], y_range[0] + 1e-3))

    def scale_x(value: float) -> float:
        return round(float(LEFT + (value - x_ticks[0]) / (x_ticks[-1] - x_ticks[0]) * (RIGHT - LEFT)), 1)

    def scale_y(value: float) -> float:
        return round(float(BOTTOM - (value - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]) * (BOTTOM - TOP)), 1)

    return h(
        "svg.plot",
        (h("line.rule", x1=LEFT, x2=RIGHT, y1=scale_y(tick), y2=scale_y(tick)) for tick in y_ticks),
        (h("text", f"{tick:.4g}", x=LEFT - 6, y=scale_y(tick) + 3, text_anchor="end") for tick in y_ticks),
        (h("text", f"{tick:.4g}", x=scale_x(tick), y=BOTTOM + 14, text_anchor="middle") for tick in x_ticks),
        h("text", captions[0], x=RIGHT, y=HEIGHT - 3, text_anchor="end"),
        h("text.title", captions[1], x=2, y=11),
        render_marks(scale_x, scale_y),
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
        role="group",
        aria_label=captions[1],
    )


def render_line_chart(
    points: Sequence[Point], max_x: float, captions: tuple[str, str], show_points: bool = False
) -> Html:
    """Render a line chart. With `dots`, the values are percentages, each is marked, and the y axis fits them."""
    values = [y for _, y in points]
    y_range: Point = (0, max(values, default=1))
    if show_points:
        y_range = (max(min(values, default=0) - 1, 0), min(max(values, default=100) + 1, 100))

    def render_marks(scale_x: Scale, scale_y: Scale) -> Child:
        line = h("polyline", points=" ".join(f"{scale_x(x)},{scale_y(y)}" for x, y in points))
        circles = (h("circle", h("title", f"{y:.2f}"), cx=scale_x(x), cy=scale_y(y), r=3.5) for x, y in points)
        return line, circles if show_points else None

    return render_plot((0, max(max_x, 1)), y_range, captions, render_marks, has_integer_x=True)
