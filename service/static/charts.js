import { amount, h, svg } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [46, 8, 10, 22];
const COLOURS = 8;

function frame({ width, height, low, high, labels, title }, draw) {
  const y = (value) => height - BOTTOM - ((value - low) / (high - low || 1)) * (height - TOP - BOTTOM);
  const x = (share) => LEFT + share * (width - LEFT - RIGHT);
  const grid = [0, 0.5, 1].map((share) => low + share * (high - low)).map((value) => [
    svg("line", { class: "grid", x1: x(0), x2: x(1), y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, amount(value)),
  ]);
  const ends = labels.map((text, at) => svg("text", { x: x(at), y: height - 4, "text-anchor": at ? "end" : "start" }, text));
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title }, grid, ends, draw(x, y));
}

const legend = (names) =>
  names.length > 1 && h("p", { class: "legend" }, names.slice(0, 16).map((name, at) => h("span", { class: `series-${at % COLOURS}` }, name)));

// `series` maps names to lists of [x, y].
export function lines(title, series, label, range) {
  const points = [...series.values()].flat();
  const extent = (axis) => points.reduce(([low, high], p) => [Math.min(low, p[axis]), Math.max(high, p[axis])], [Infinity, -Infinity]);
  const [[first, last], [low, high]] = [extent(0), range ?? extent(1)];
  const chart = frame({ width: 520, height: 170, low, high, labels: [label(first), label(last)], title }, (x, y) =>
    [...series.values()].map((line, at) =>
      svg("polyline", { class: `series-${at % COLOURS}`, points: line.map(([a, b]) => `${x((a - first) / (last - first || 1))},${y(b)}`).join(" ") }),
    ),
  );
  return [chart, legend([...series.keys()])];
}

// Stacked bars: `value(column, name)` for each of `columns` and `names`.
export function bars(title, columns, names, value) {
  const high = Math.max(...columns.map((column) => names.reduce((sum, name) => sum + value(column, name), 0)));
  const chart = frame({ width: 1100, height: 240, low: 0, high, labels: [columns[0], columns.at(-1)], title }, (x, y) =>
    columns.map((column, place) => {
      let top = 0;
      const width = x(1 / columns.length) - x(0);
      return names.map((name, at) => {
        const part = value(column, name);
        top += part;
        const box = { x: x(place / columns.length) + width * 0.12, width: width * 0.76, y: y(top), height: y(0) - y(part) };
        return part > 0 && svg("rect", { class: `series-${at % COLOURS}`, ...box }, svg("title", {}, `${column}, ${name}: ${amount(part)}`));
      });
    }),
  );
  return [chart, legend(names)];
}
