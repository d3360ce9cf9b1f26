// Draws the map on a canvas, and moves it by pointer, pinch and keyboard.

import { labelOf, labelTerms } from "./dom.js";

const LABEL_FONT = "600 12px system-ui, sans-serif";
const TITLE_FONT = "11px system-ui, sans-serif";
const MAX_FLOWS = 40;
const MIN_DOT_SPACING = 3; // pixels between pages
const MIN_TITLE_SPACING = 30;
const MAX_ROUND_DOTS = 6000; // more than this many are drawn as squares, which is several times faster
const MAX_ZOOM = 400;
const MAX_TITLE_LENGTH = 30;

export function colourOf(topic, alpha = 1) {
  const [x, y] = topic.circle;
  const seed = [...(topic.words[0] ?? "")].reduce((sum, letter) => sum + 37 * letter.codePointAt(0), 0);
  const hue = (Math.atan2(y - 0.5, x - 0.5) * 180) / Math.PI + (seed % 50);
  return `oklch(${0.6 + (seed % 3) * 0.05} 0.14 ${hue} / ${alpha})`;
}

export class Plot {
  // `on` has the functions hover(page, x, y), page(page) and topic(number). A page is its index in the map.
  constructor(canvas, on) {
    Object.assign(this, { canvas, on, map: null, selected: null, zoom: 1, centre: [0.5, 0.5] });
    this.pointers = new Map(); // where each one that is pressed is
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
    canvas.onpointerdown = (event) => {
      if (!this.pointers.size) this.dragged = 0;
      this.pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => this.pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerleave = () => on.hover(-1);
    canvas.onclick = (event) => this.click(event);
    canvas.onkeydown = (event) => this.press(event);
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
    }, { passive: false });
  }

  show(map, keepView) {
    this.map = map;
    this.members = map.topics.map(() => []);
    map.page_topics.forEach((topic, page) => this.members[topic - 1].push(page));
    const reach = (axis) => Math.max(...map.topics.map(({ circle }) => Math.abs(circle[axis] - 0.5) + circle[2]));
    this.extent = [2 * reach(0), 2 * reach(1)];
    if (!keepView) this.reset();
  }

  reset() {
    Object.assign(this, { zoom: 1, centre: [0.5, 0.5] });
  }

  select(number) {
    this.selected = number;
    const circle = this.map.topics[number - 1]?.circle;
    if (circle && !this.inView(...this.toScreen(circle), 0)) this.centre = circle.slice(0, 2);
    this.draw();
  }

  get scale() {
    return 0.9 * this.zoom * Math.min(this.canvas.clientWidth / this.extent[0], this.canvas.clientHeight / this.extent[1]);
  }

  toScreen([x, y], scale = this.scale) {
    const { canvas, centre } = this;
    return [canvas.clientWidth / 2 + (x - centre[0]) * scale, canvas.clientHeight / 2 + (y - centre[1]) * scale];
  }

  toMap(x, y) {
    const { canvas, centre, scale } = this;
    return [centre[0] + (x - canvas.clientWidth / 2) / scale, centre[1] + (y - canvas.clientHeight / 2) / scale];
  }

  inView(x, y, margin) {
    return x > -margin && y > -margin && x < this.canvas.clientWidth + margin && y < this.canvas.clientHeight + margin;
  }

  pan(right, down) {
    const within = (position) => Math.min(1, Math.max(0, position));
    this.centre = [within(this.centre[0] + right / this.scale), within(this.centre[1] + down / this.scale)];
    this.draw();
  }

  zoomBy(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    if (!this.map) return;
    const fixedPoint = this.toMap(x, y);
    this.zoom = Math.min(MAX_ZOOM, Math.max(1, this.zoom * factor));
    const [newX, newY] = this.toScreen(fixedPoint);
    this.pan(newX - x, newY - y);
  }

  press(event) {
    const actions = {
      ArrowLeft: () => this.pan(-80, 0), ArrowRight: () => this.pan(80, 0),
      ArrowUp: () => this.pan(0, -80), ArrowDown: () => this.pan(0, 80),
      "+": () => this.zoomBy(1.4), "=": () => this.zoomBy(1.4), "-": () => this.zoomBy(1 / 1.4),
      0: () => this.reset(), Escape: () => this.on.topic(null),
    };
    if (!this.map || !actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
    this.draw();
  }

  move(event) {
    if (!this.map) return;
    if (!this.pointers.has(event.pointerId)) return this.on.hover(this.hitTest(event).page, event.offsetX, event.offsetY);
    const before = grip(this.pointers);
    const after = grip(this.pointers.set(event.pointerId, [event.offsetX, event.offsetY]));
    this.dragged += Math.hypot(after.x - before.x, after.y - before.y);
    this.on.hover(-1);
    this.pan(before.x - after.x, before.y - after.y);
    if (before.span && after.span) this.zoomBy(after.span / before.span, after.x, after.y);
  }

  // A click selects a topic, and a click in the selected topic opens a page.
  click(event) {
    if (!this.map || this.dragged > 4) return;
    const { topic, page } = this.hitTest(event);
    if (topic === this.selected && page >= 0) this.on.page(page);
    else this.on.topic(topic);
  }

  hitTest(event) {
    const [x, y] = this.toMap(event.offsetX, event.offsetY);
    const distance = (position) => Math.hypot(position[0] - x, position[1] - y);
    const topic = this.map.topics.find(({ circle }) => distance(circle) <= circle[2] + 3 / this.scale);
    let [page, nearest] = [-1, 12 / this.scale];
    for (const member of topic ? this.members[topic.number - 1] : []) {
      if (distance(this.map.positions[member]) < nearest) [page, nearest] = [member, distance(this.map.positions[member])];
    }
    return { topic: topic?.number ?? null, page };
  }

  draw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (this.map && this.canvas.clientWidth) this.paint();
    });
  }

  paint() {
    const { canvas, map, scale } = this;
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const { color: foreground, backgroundColor: background } = getComputedStyle(canvas.parentElement);
    const selected = map.topics[this.selected - 1];
    const flows = selected
      ? Object.entries(selected.leads_to).map(([to, share]) => [selected.number, Number(to), share]).filter(([from, to]) => from !== to)
      : map.flows.slice(0, MAX_FLOWS);
    const isHighlighted = (topic) => !selected || topic === selected || flows.some(([, to]) => to === topic.number);
    const visible = map.topics.filter(({ circle }) => this.inView(...this.toScreen(circle), circle[2] * scale));
    const spacing = map.topics[0].circle[2] * scale * Math.sqrt(Math.PI / (this.members[0].length + 1));
    const shown = visible.reduce((sum, topic) => sum + this.members[topic.number - 1].length, 0);
    for (const topic of visible) this.paintTopic(context, topic, isHighlighted(topic) ? 1 : 0.3, spacing, shown < MAX_ROUND_DOTS);
    for (const flow of flows) this.paintFlow(context, flow, flows[0][2], foreground, selected ? 0.7 : 0.35);
    const labelBoxes = [];
    const write = (lines, x, y, font, alpha) => paintLabel(context, lines, x, y, labelBoxes, { font, foreground, background, alpha });
    for (const topic of [selected, ...visible.filter(isHighlighted), ...visible].filter(Boolean)) {
      const radius = topic.circle[2] * scale;
      const isWide = radius > 70 && textWidth(context, labelOf(topic), LABEL_FONT) < canvas.clientWidth;
      const lines = isWide ? [labelOf(topic)] : labelTerms(topic).slice(0, radius > 30 ? 2 : 1);
      const [x, y] = this.toScreen(topic.circle);
      write(lines, x, radius > 70 ? y - radius : y, LABEL_FONT, isHighlighted(topic) ? 1 : 0.45);
    }
    for (const page of spacing > MIN_TITLE_SPACING ? visible.flatMap((topic) => this.members[topic.number - 1]) : []) {
      const [x, y] = this.toScreen(map.positions[page], scale);
      if (this.inView(x, y, 0)) write([shortened(map.titles[page] || map.urls[page])], x, y + 13, TITLE_FONT, 0.8);
    }
  }

  paintTopic(context, topic, opacity, spacing, round) {
    const { scale } = this;
    const [left, top] = this.toScreen([0, 0]);
    const size = Math.min(5, Math.max(0.6, spacing * 0.3));
    context.fillStyle = colourOf(topic, (spacing < MIN_DOT_SPACING ? 0.6 : 0.13) * opacity);
    context.beginPath();
    context.arc(...this.toScreen(topic.circle), topic.circle[2] * scale + size, 0, 2 * Math.PI);
    context.fill();
    if (spacing < MIN_DOT_SPACING) return;
    context.fillStyle = colourOf(topic, 0.9 * opacity);
    context.beginPath();
    for (const page of this.members[topic.number - 1]) {
      const [x, y] = [left + this.map.positions[page][0] * scale, top + this.map.positions[page][1] * scale];
      if (round) {
        context.moveTo(x + size, y);
        context.arc(x, y, size, 0, 2 * Math.PI);
      } else context.fillRect(x - size, y - size, 2 * size, 2 * size);
    }
    context.fill();
  }

  // An arrow from one circle to another, bent so that the two directions don't overlap.
  paintFlow(context, [from, to, amount], most, foreground, alpha) {
    const circles = [from, to].map((number) => this.map.topics[number - 1].circle);
    const [[x1, y1], [x2, y2]] = circles.map((circle) => this.toScreen(circle));
    const bend = [(x1 + x2) / 2 + (y2 - y1) / 5, (y1 + y2) / 2 - (x2 - x1) / 5];
    const [start, end] = [[x1, y1], [x2, y2]].map(([x, y], index) => {
      const angle = Math.atan2(bend[1] - y, bend[0] - x);
      const reach = 0.8 * circles[index][2] * this.scale;
      return [x + reach * Math.cos(angle), y + reach * Math.sin(angle), angle];
    });
    const width = 0.8 + 2.2 * Math.sqrt(amount / most);
    Object.assign(context, { strokeStyle: foreground, globalAlpha: alpha, lineWidth: width, lineCap: "round", lineJoin: "round" });
    context.beginPath();
    context.moveTo(start[0], start[1]);
    context.quadraticCurveTo(...bend, end[0], end[1]);
    for (const spread of [-0.45, 0.45]) {
      context.moveTo(end[0], end[1]);
      context.lineTo(end[0] + (4 + width) * Math.cos(end[2] + spread), end[1] + (4 + width) * Math.sin(end[2] + spread));
    }
    context.stroke();
    context.globalAlpha = 1;
  }
}

// The point midway between the pressed pointers, and the distance between the first two.
function grip(pointers) {
  const [[x1, y1], [x2, y2] = [x1, y1]] = pointers.values();
  return { x: (x1 + x2) / 2, y: (y1 + y2) / 2, span: Math.hypot(x2 - x1, y2 - y1) };
}

const shortened = (title) => (title.length > MAX_TITLE_LENGTH ? `${title.slice(0, MAX_TITLE_LENGTH - 1)}…` : title);
const textWidth = (context, text, font) => Object.assign(context, { font }).measureText(text).width + 8;

// Writes lines of text as near to a point as they fit on the canvas, unless they would cover earlier ones.
function paintLabel(context, lines, nearX, nearY, labelBoxes, { font, foreground, background, alpha }) {
  Object.assign(context, { textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 3.5 });
  const [width, height] = [Math.max(0, ...lines.map((line) => textWidth(context, line, font))), 13 * lines.length + 2];
  const inside = (position, size, room) => Math.min(Math.max(position, size / 2), room - size / 2);
  const [x, y] = [inside(nearX, width, context.canvas.clientWidth), inside(nearY, height, context.canvas.clientHeight)];
  if (labelBoxes.some((box) => 2 * Math.abs(box.x - x) < box.width + width && 2 * Math.abs(box.y - y) < box.height + height)) return;
  labelBoxes.push({ x, y, width, height });
  Object.assign(context, { strokeStyle: background, fillStyle: foreground, globalAlpha: alpha });
  lines.forEach((line, index) => {
    context.strokeText(line, x, y + 13 * (index - (lines.length - 1) / 2));
    context.fillText(line, x, y + 13 * (index - (lines.length - 1) / 2));
  });
  context.globalAlpha = 1;
}
