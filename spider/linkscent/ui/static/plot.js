// Draws the map on a canvas, and moves it by pointer and keyboard.

import { name, namesOf } from "./dom.js";

const LABEL_FONT = "600 12px system-ui, sans-serif";
const TITLE_FONT = "11px system-ui, sans-serif";
const USUAL_FLOWS = 40;
const ROOM_FOR_DOTS = 3; // pixels between pages
const ROOM_FOR_TITLES = 30;
const ROUND_DOTS = 6000; // more than this many are drawn as squares, which is several times faster
const MAX_ZOOM = 400;

export function colourOf(topic, alpha = 1) {
  const [x, y] = topic.island;
  const seed = [...(topic.words[0] ?? "")].reduce((sum, letter) => sum + 37 * letter.codePointAt(0), 0);
  const hue = (Math.atan2(y - 0.5, x - 0.5) * 180) / Math.PI + (seed % 50);
  return `oklch(${0.6 + (seed % 3) * 0.05} 0.14 ${hue} / ${alpha})`;
}

export class Plot {
  // `on` has the functions hover(page, x, y), page(page) and topic(number). Pages go by their places in the map.
  constructor(canvas, on) {
    Object.assign(this, { canvas, on, map: null, selected: null, zoom: 1, centre: [0.5, 0.5] });
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
    canvas.onpointerdown = (event) => {
      this.dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    };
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
    map.homes.forEach((home, page) => this.members[home - 1].push(page));
    const reach = (axis) => Math.max(...map.topics.map(({ island }) => Math.abs(island[axis] - 0.5) + island[2]));
    this.extent = [2 * reach(0), 2 * reach(1)];
    if (!keepView) this.reset();
    this.select(null);
  }

  reset() {
    Object.assign(this, { zoom: 1, centre: [0.5, 0.5] });
  }

  select(number) {
    this.selected = number;
    const island = this.map.topics[number - 1]?.island;
    if (island && !this.inView(...this.toScreen(island), 0)) this.centre = island.slice(0, 2);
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
    const within = (place) => Math.min(1, Math.max(0, place));
    this.centre = [within(this.centre[0] + right / this.scale), within(this.centre[1] + down / this.scale)];
    this.draw();
  }

  zoomBy(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    if (!this.map) return;
    const held = this.toMap(x, y);
    this.zoom = Math.min(MAX_ZOOM, Math.max(1, this.zoom * factor));
    const [newX, newY] = this.toScreen(held);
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
    if (!event.buttons) return this.on.hover(this.at(event).page, event.offsetX, event.offsetY);
    this.dragged += Math.hypot(event.movementX, event.movementY);
    this.on.hover(-1);
    this.pan(-event.movementX, -event.movementY);
  }

  // A click chooses an island, and one more on it opens a page.
  click(event) {
    if (!this.map || this.dragged > 4) return;
    const { topic, page } = this.at(event);
    if (topic === this.selected && page >= 0) this.on.page(page);
    else this.on.topic(topic);
  }

  at(event) {
    const [x, y] = this.toMap(event.offsetX, event.offsetY);
    const distance = (place) => Math.hypot(place[0] - x, place[1] - y);
    const topic = this.map.topics.find(({ island }) => distance(island) <= island[2] + 3 / this.scale);
    let [page, nearest] = [-1, 12 / this.scale];
    for (const member of topic ? this.members[topic.number - 1] : []) {
      if (distance(this.map.places[member]) < nearest) [page, nearest] = [member, distance(this.map.places[member])];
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
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const { color: ink, backgroundColor: paper } = getComputedStyle(canvas.parentElement);
    const chosen = map.topics[this.selected - 1];
    const flows = chosen
      ? Object.entries(chosen.leads_to).map(([to, share]) => [chosen.number, Number(to), share]).filter(([from, to]) => from !== to)
      : map.flows.slice(0, USUAL_FLOWS);
    const lit = (topic) => !chosen || topic === chosen || flows.some(([, to]) => to === topic.number);
    const visible = map.topics.filter(({ island }) => this.inView(...this.toScreen(island), island[2] * scale));
    const spacing = map.topics[0].island[2] * scale * Math.sqrt(Math.PI / (this.members[0].length + 1));
    const shown = visible.reduce((sum, topic) => sum + this.members[topic.number - 1].length, 0);
    for (const topic of visible) this.paintIsland(pen, topic, lit(topic) ? 1 : 0.3, spacing, shown < ROUND_DOTS);
    for (const flow of flows) this.paintFlow(pen, flow, flows[0][2], ink, chosen ? 0.7 : 0.35);
    const taken = [];
    const write = (lines, x, y, font, alpha) => label(pen, lines, x, y, taken, { font, ink, paper, alpha });
    for (const topic of [chosen, ...visible.filter(lit), ...visible].filter(Boolean)) {
      const radius = topic.island[2] * scale;
      const lines = radius > 70 ? [name(topic)] : namesOf(topic).slice(0, radius > 30 ? 2 : 1);
      const [x, y] = this.toScreen(topic.island);
      write(lines, x, radius > 70 ? y - radius : y, LABEL_FONT, lit(topic) ? 1 : 0.45);
    }
    for (const page of spacing > ROOM_FOR_TITLES ? visible.flatMap((topic) => this.members[topic.number - 1]) : []) {
      const [x, y] = this.toScreen(map.places[page], scale);
      if (this.inView(x, y, 0)) write([(map.titles[page] || map.urls[page]).slice(0, 30)], x, y + 13, TITLE_FONT, 0.8);
    }
  }

  paintIsland(pen, topic, strength, spacing, round) {
    const { scale } = this;
    const [left, top] = this.toScreen([0, 0]);
    const size = Math.min(5, Math.max(0.6, spacing * 0.3));
    pen.fillStyle = colourOf(topic, (spacing < ROOM_FOR_DOTS ? 0.6 : 0.13) * strength);
    pen.beginPath();
    pen.arc(...this.toScreen(topic.island), topic.island[2] * scale + size, 0, 2 * Math.PI);
    pen.fill();
    if (spacing < ROOM_FOR_DOTS) return;
    pen.fillStyle = colourOf(topic, 0.9 * strength);
    pen.beginPath();
    for (const page of this.members[topic.number - 1]) {
      const [x, y] = [left + this.map.places[page][0] * scale, top + this.map.places[page][1] * scale];
      if (round) {
        pen.moveTo(x + size, y);
        pen.arc(x, y, size, 0, 2 * Math.PI);
      } else pen.fillRect(x - size, y - size, 2 * size, 2 * size);
    }
    pen.fill();
  }

  // An arrow from shore to shore, bent so that the two directions don't overlap.
  paintFlow(pen, [from, to, amount], most, ink, alpha) {
    const islands = [from, to].map((number) => this.map.topics[number - 1].island);
    const [[x1, y1], [x2, y2]] = islands.map((island) => this.toScreen(island));
    const bend = [(x1 + x2) / 2 + (y2 - y1) / 5, (y1 + y2) / 2 - (x2 - x1) / 5];
    const [start, end] = [[x1, y1], [x2, y2]].map(([x, y], at) => {
      const angle = Math.atan2(bend[1] - y, bend[0] - x);
      const reach = 0.8 * islands[at][2] * this.scale;
      return [x + reach * Math.cos(angle), y + reach * Math.sin(angle), angle];
    });
    const width = 0.8 + 2.2 * Math.sqrt(amount / most);
    Object.assign(pen, { strokeStyle: ink, globalAlpha: alpha, lineWidth: width, lineCap: "round", lineJoin: "round" });
    pen.beginPath();
    pen.moveTo(start[0], start[1]);
    pen.quadraticCurveTo(...bend, end[0], end[1]);
    for (const turn of [-0.45, 0.45]) {
      pen.moveTo(end[0], end[1]);
      pen.lineTo(end[0] + (4 + width) * Math.cos(end[2] + turn), end[1] + (4 + width) * Math.sin(end[2] + turn));
    }
    pen.stroke();
    pen.globalAlpha = 1;
  }
}

// Writes lines of text around a point, unless they would cover earlier ones.
function label(pen, lines, x, y, taken, { font, ink, paper, alpha }) {
  Object.assign(pen, { font, textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 3.5 });
  const [width, height] = [Math.max(0, ...lines.map((line) => pen.measureText(line).width)) + 5, 13 * lines.length + 2];
  if (taken.some((box) => 2 * Math.abs(box.x - x) < box.width + width && 2 * Math.abs(box.y - y) < box.height + height)) return;
  taken.push({ x, y, width, height });
  Object.assign(pen, { strokeStyle: paper, fillStyle: ink, globalAlpha: alpha });
  lines.forEach((line, at) => {
    pen.strokeText(line, x, y + 13 * (at - (lines.length - 1) / 2));
    pen.fillText(line, x, y + 13 * (at - (lines.length - 1) / 2));
  });
  pen.globalAlpha = 1;
}
