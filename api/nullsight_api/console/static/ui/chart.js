// A line chart that fills its width.

import { fill, h, svg } from "../lib/dom.js";
import { number } from "../lib/format.js";

const HEIGHT = 280;
const MARGIN = { left: 54, right: 14, top: 10, bottom: 42 };

/** About `wanted` round values from `low` to `high`. */
function ticks(low, high, wanted) {
  const rough = (high - low) / wanted;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

function extent(values, padding) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const room = (high - low) * padding || (high > low ? 0 : Math.abs(high) / 10 || 1);
  return [low - room, high + room];
}

function plot({ series, xLabel, yLabel }, width, readouts) {
  const points = series.flatMap((line) => line.points);
  const [left, right] = extent(
    points.map(([x]) => x),
    0,
  );
  const [bottom, top] = extent(
    points.map(([, y]) => y),
    0.05,
  );
  const [edge, floor] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const across = (x) => MARGIN.left + ((x - left) / (right - left)) * (edge - MARGIN.left);
  const up = (y) => floor - ((y - bottom) / (top - bottom)) * (floor - MARGIN.top);
  const text = (content, x, y, anchor, more) => svg("text", { x, y, "text-anchor": anchor, ...more }, content);
  const cursor = svg("line.cursor", { y1: MARGIN.top, y2: floor, visibility: "hidden" });

  const point = (event) => {
    const isInside = event.type === "pointermove" && event.offsetX >= MARGIN.left && event.offsetX <= edge;
    const distance = ([x]) => Math.abs(across(x) - event.offsetX);
    const nearest = series.map((line) => line.points.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
    nearest.forEach(([, y], index) => fill(readouts[index], isInside && number(y)));
    cursor.setAttribute("transform", `translate(${across(nearest[0][0])})`);
    cursor.setAttribute("visibility", isInside ? "visible" : "hidden");
  };
  const label = `${series.map((line) => line.label).join(", ")}: ${yLabel} against ${xLabel}`;
  return svg(
    "svg",
    { width, height: HEIGHT, role: "img", "aria-label": label, onpointermove: point, onpointerleave: point },
    ticks(bottom, top, 6).map((y) => [
      svg("line.rule", { x1: MARGIN.left, x2: edge, y1: up(y), y2: up(y) }),
      text(number(y), MARGIN.left - 8, up(y) + 4, "end"),
    ]),
    ticks(left, right, Math.max(5, width / 80)).map((x) => text(number(x), across(x), floor + 18, "middle")),
    text(xLabel, (MARGIN.left + edge) / 2, HEIGHT - 4, "middle"),
    text(yLabel, -(MARGIN.top + floor) / 2, 11, "middle", { transform: "rotate(-90)" }),
    series.map(({ points, tone }) => {
      const path = points.map(([x, y]) => `${across(x).toFixed(1)} ${up(y).toFixed(1)}`).join("L");
      return svg(`path.line.${tone}`, { d: `M${path}h0` }); // a lone point shows as a dot
    }),
    cursor,
  );
}

/** `draw` takes { series: [{ label, tone, points: [[x, y]] }], xLabel, yLabel }. */
export function chart(whenEmpty) {
  const [area, legend] = [h("div.plot"), h("ul.legend")];
  let content = { series: [] };
  const render = () => {
    const readouts = content.series.map(() => h("output", { "aria-live": "off" }));
    fill(
      legend,
      content.series.map((line, index) => h("li", h(`i.${line.tone}`), line.label, readouts[index])),
    );
    if (area.clientWidth)
      fill(area, readouts.length ? plot(content, area.clientWidth, readouts) : h("p.hint", whenEmpty));
  };
  new ResizeObserver(render).observe(area);
  const draw = (next) => {
    const finite = next.series.map((line) => ({
      ...line,
      points: line.points.filter((pair) => pair.every(Number.isFinite)),
    }));
    content = { ...next, series: finite.filter((line) => line.points.length) };
    render();
  };
  return { element: h("div.chart", area, legend), draw };
}
