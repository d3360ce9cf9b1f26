// The plot of on-topic pages against requests.

import { byId, svg } from "./dom.js";

function ticks(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = Math.max(1, [1, 2, 5, 10].map((times) => times * power).find((size) => most / size <= 5));
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

export function drawCurve(curve, requests, found) {
  const width = byId("curve").clientWidth || 760; // in pixels, so that the labels keep their size on a phone
  const [left, right, top, bottom] = [36, width - 16, 18, 134];
  byId("curve").setAttribute("viewBox", `0 0 ${width} 170`);
  const heights = ticks(Math.max(found, 4));
  const x = (count) => left + ((right - left) * count) / requests;
  const y = (count) => bottom - ((bottom - top) * count) / heights.at(-1);
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text.toLocaleString("en"));
  const points = curve.map(([sent, hits]) => `${x(sent)},${y(hits)}`).join(" ");
  byId("curve").replaceChildren(
    ...heights.flatMap((count) => [svg("line", { x1: left, x2: right, y1: y(count), y2: y(count) }), label(count, left - 6, y(count) + 4, "end")]),
    ...ticks(requests).filter((count) => count <= requests).map((count) => label(count, x(count), bottom + 15, "middle")),
    label("on-topic pages", left, top - 7, "start"),
    label("requests", (left + right) / 2, bottom + 32, "middle"),
    svg("polygon", { points: `${left},${bottom} ${points} ${x(curve.at(-1)?.[0] ?? 0)},${bottom}`.trim() }),
    svg("polyline", { points }),
  );
}
