// The charts of one run. They share their x axis, so they hover and zoom together.
// A point's value is drawn flat from the point before, since nothing was measured in between.
const TICK_PIXELS = 130;
// Fits A4 and Letter with margins of 3 cm.
const PRINT_PIXELS = 520;
// A save is one step wide, so a pointer this near is taken to mean it.
const SNAP_PIXELS = 8;

const withAlpha = (hex, alpha) => hex + Math.round(255 * alpha).toString(16).padStart(2, '0');
const roundness = number => number ? [5, 10, 50, 100, 1e3, 1e4, 1e5].filter(unit => number % unit === 0).length : 0;

class Charts {
  static shown = [];

  constructor(axis) {
    this.axis = axis;
    this.positions = [axis.positions[0] - 1, ...axis.positions];
    this.whole = [this.positions[0], this.positions.at(-1)];
    this.view = this.whole;
    this.pointed = null;
    this.chosen = null;
    this.charts = [];
    Charts.shown.push(this);
  }

  static destroyAll() {
    Charts.shown.splice(0).forEach(each => each.charts.forEach(chart => chart.plot?.destroy()));
  }

  // A chart needs its width, so this comes once the page is in place.
  static drawAll(width) {
    Charts.shown.forEach(each => each.charts.forEach(chart => chart.draw(width)));
  }

  // A line is {label, values, colour}, with an optional fill and width, and `isLimit`. Stacked ones lie on each other.
  add(options) {
    const chart = new Chart(this, options);
    this.charts.push(chart);
    return chart.element;
  }

  controls() {
    return el('.controls', button('', 'Zoom in', () => this.zoomBy(1 / 2)), button('', 'Zoom out', () => this.zoomBy(2)),
      button('', 'Earlier', () => this.pan(-1 / 2)), button('', 'Later', () => this.pan(1 / 2)), button('', 'Reset', () => this.reset()),
      el('span.soft', 'Click a point to zoom around it. Drag to zoom, and with Shift to move. Arrow keys move too.'));
  }

  get isZoomed() {
    return this.view[0] > this.whole[0] || this.view[1] < this.whole[1];
  }

  indexAt(position) {
    const index = this.axis.positions.findIndex(each => each >= position - 1e-9);
    return index < 0 ? this.axis.positions.length - 1 : index;
  }

  // The point that the legends speak of: the one pointed at, the one that was clicked, or else the last in view.
  get current() {
    return this.pointed ?? this.chosen ?? this.indexAt(this.view[1]);
  }

  point(index) {
    this.pointed = index;
    this.charts.forEach(chart => chart.showValues());
  }

  choose(index) {
    this.chosen = index;
    this.point(index);
  }

  // Brings a place that the page names elsewhere into view.
  reveal(position) {
    this.reset();
    this.choose(this.indexAt(position));
    this.charts[0].element.scrollIntoView({block: 'center'});
  }

  reset() {
    this.chosen = null;
    this.zoom(this.whole);
  }

  pan(widths) {
    const [first, last] = [this.indexAt(this.view[0] + 1e-6), this.indexAt(this.view[1])];
    const wanted = Math.sign(widths) * Math.max(1, Math.round(Math.abs(widths) * (last - first + 1)));
    const points = Math.max(-first, Math.min(this.axis.positions.length - 1 - last, wanted));
    this.zoom([this.positions[first + points], this.positions[last + points + 1]]);
  }

  move(points) {
    const index = Math.max(0, Math.min(this.axis.positions.length - 1, this.current + points));
    const shift = Math.max(0, this.positions[index + 1] - this.view[1]) + Math.min(0, this.positions[index] - this.view[0]);
    this.zoom(this.view.map(end => end + shift));
    this.choose(index);
  }

  zoomBy(factor) {
    const [from, to] = this.view;
    const centre = (this.chosen ?? this.pointed) === null ? (from + to) / 2 : this.middleOf(this.chosen ?? this.pointed);
    const half = (to - from) * factor / 2;
    const start = Math.max(this.whole[0], Math.min(centre - half, this.whole[1] - 2 * half));
    this.zoom([start, start + 2 * half]);
  }

  zoom([from, to]) {
    const first = this.indexAt(from + 1e-6);
    this.view = [this.positions[first], this.positions[Math.max(first, this.indexAt(to)) + 1]];
    const ifInView = index => this.axis.positions[index] > this.view[0] && this.axis.positions[index] <= this.view[1] ? index : null;
    this.charts.forEach(chart => chart.plot?.setScale('x', {min: this.view[0], max: this.view[1]}));
    this.chosen = ifInView(this.chosen);
    this.point(ifInView(this.pointed));
  }

  middleOf(index) {
    return (this.positions[index] + this.positions[index + 1]) / 2;
  }

  // The roundest numbers get their labels first, and the other points fill the gaps.
  ticks(pixels) {
    const [from, to] = this.view;
    const gap = (to - from) * TICK_PIXELS / pixels;
    const inside = index => this.middleOf(index) > from + gap / 8 && this.middleOf(index) < to - gap / 3;
    const candidates = [...this.axis.positions.keys()].filter(inside)
      .sort((a, b) => roundness(this.axis.numbers[b]) - roundness(this.axis.numbers[a]));
    const chosen = [];
    for (const index of candidates) {
      if (chosen.every(other => Math.abs(this.middleOf(other) - this.middleOf(index)) >= gap)) chosen.push(index);
    }
    return chosen.sort((a, b) => a - b);
  }
}

class Chart {
  constructor(group, {title, lines, height, marks = [], stacked = false, top = 1024, captions = group.axis.checkpoints}) {
    Object.assign(this, {group, lines, height, marks, stacked, top, captions});
    this.hidden = new Set();
    this.canvas = withAttributes(el('.plot'), {tabindex: 0, role: 'group', 'aria-label': `Chart of ${title}`});
    this.cursor = el('.cursor');
    this.name = el('b.point');
    this.values = lines.map(() => el('span.value'));
    this.cost = el('p.soft.cost');
    const legend = el('.legend', this.name, lines.map((line, i) => this.toggle(line, this.values[i])));
    this.element = el('.chart', this.canvas, withAttributes(el('', legend, this.cost), {'aria-live': 'polite'}));
    this.canvas.addEventListener('keydown', event => this.press(event));
    new ResizeObserver(() => this.plot && !matchMedia('print').matches && this.draw()).observe(this.canvas);
  }

  toggle(line, value) {
    const element = button('', [line.isLimit ? el('span.dashes') : swatch(line.colour), line.label, ' ', value], () => {
      element.setAttribute('aria-pressed', this.hidden.delete(line) || !this.hidden.add(line));
      this.plot.setData(this.data(), false);
      this.group.zoom(this.group.view);
    });
    return withAttributes(element, {'aria-pressed': true});
  }

  press(event) {
    const {group} = this;
    const stride = event.shiftKey ? 10 : 1;
    const action = {
      ArrowLeft: () => group.move(-stride), ArrowRight: () => group.move(stride), Home: () => group.move(-Infinity), End: () => group.move(Infinity),
      '+': () => group.zoomBy(1 / 2), '=': () => group.zoomBy(1 / 2), '-': () => group.zoomBy(2), '0': () => group.reset(),
    }[event.key];
    if (action && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      action();
    }
  }

  // In the order of painting: a stack is painted as its totals, from the highest down.
  painted(items) {
    return this.stacked ? [...items].reverse() : items;
  }

  data() {
    let below = this.group.axis.positions.map(() => 0);
    const series = this.lines.map(line => {
      if (this.hidden.has(line)) return below.map(() => null);
      const values = line.values.map((bytes, i) => bytes < 0 ? null : bytes + below[i]);
      below = this.stacked ? values : below;
      return values;
    });
    return [this.group.positions, ...this.painted(series).map(values => [values[0], ...values])];
  }

  // The whole run is shown from 0 up to its limits. A part of it fills the chart, though not so far that noise looks like change.
  range(u) {
    const {group} = this;
    const [first, last] = [group.indexAt(group.view[0] + 1e-6), group.indexAt(group.view[1])];
    const values = this.painted(this.lines)
      .flatMap((line, i) => line.isLimit && group.isZoomed ? [] : u.data[i + 1].slice(first + 1, last + 2)).filter(bytes => bytes !== null);
    const highest = values.reduce((a, b) => Math.max(a, b), group.isZoomed ? 1024 : this.top);
    const lowest = group.isZoomed && !this.stacked ? values.reduce((a, b) => Math.min(a, b), .9 * highest) : 0;
    return [Math.max(0, lowest - .05 * (highest - lowest)), highest + .05 * (highest - lowest)];
  }

  draw(width = this.canvas.clientWidth) {
    if (this.plot) return this.plot.setSize({width, height: this.height});
    const {group} = this;
    const style = {stroke: token('soft'), grid: {stroke: token('rule'), width: 1}, ticks: {show: false}, font: '12px system-ui, sans-serif'};
    this.plot = new uPlot({
      width,
      height: this.height,
      padding: [this.marks.length ? 26 : 10, 8, 0, 0],
      legend: {show: false},
      cursor: {show: false},
      scales: {x: {time: false, min: group.view[0], max: group.view[1]}, y: {range: u => this.range(u)}},
      axes: [
        {...style, size: 30, grid: {show: false}, ticks: {...style.grid, size: 4},
          splits: u => group.ticks(u.width).map(index => group.middleOf(index)),
          values: (u, splits) => this.labels = splits.map(position => group.axis.ticks[group.indexAt(position)])},
        {...style, size: 64, space: 36, incrs: Array.from({length: 50}, (_, power) => 2 ** power),
          values: (u, splits) => splits.map(bytes => bytes ? formatSize(bytes).replace(/\.0+ |(\.\d)0 /, '$1 ') : '0')},
      ],
      series: [{}, ...this.painted(this.lines).map(line => ({
        stroke: token(line.colour), width: line.width ?? 1.75, dash: line.isLimit ? [6, 4] : undefined, spanGaps: true, points: {show: false},
        paths: uPlot.paths.stepped({align: -1}), fill: line.fill ? withAlpha(token(line.colour), line.fill) : undefined,
      }))],
      hooks: {drawClear: [u => this.stacked || this.drawBands(u)], draw: [u => this.drawMarks(u), () => this.showValues()]},
    }, this.data(), this.canvas);
    this.plot.over.append(this.cursor, ...this.marks.map(mark => mark.element));
    this.follow(this.plot.over);
  }

  // Pointer events serve the mouse and fingers alike: pointing shows values, and dragging zooms.
  follow(area) {
    const xOf = event => Math.max(0, Math.min(area.clientWidth, event.clientX - area.getBoundingClientRect().left));
    const select = (from, to) => this.plot.setSelect({left: Math.min(from, to), width: Math.abs(to - from), top: 0, height: area.clientHeight}, false);
    const {group} = this;
    const indexOf = event => this.saveNear(xOf(event)) ?? group.indexAt(Math.max(this.plot.posToVal(xOf(event), 'x'), group.view[0] + 1e-6));
    let start = null;
    const end = () => (start = null, select(0, 0));
    area.addEventListener('pointerdown', event => {
      if (event.target.closest('a')) return;
      start = xOf(event);
      area.setPointerCapture(event.pointerId);
      group.point(indexOf(event));
    });
    area.addEventListener('pointermove', event => {
      group.point(indexOf(event));
      if (start !== null && !event.shiftKey) select(start, xOf(event));
    });
    area.addEventListener('pointerup', event => {
      if (start === null) return;
      if (Math.abs(xOf(event) - start) <= 8) group.choose(indexOf(event));
      else if (event.shiftKey) group.pan((start - xOf(event)) / area.clientWidth);
      else group.zoom([start, xOf(event)].sort((a, b) => a - b).map(x => this.plot.posToVal(x, 'x')));
      end();
    });
    area.addEventListener('pointercancel', end);
    area.addEventListener('pointerleave', event => event.pointerType === 'mouse' && this.group.point(null));
    area.addEventListener('dblclick', () => group.reset());
  }

  saveNear(x) {
    const distance = index => Math.abs(this.plot.valToPos(this.group.middleOf(index), 'x') - x);
    return [...this.group.axis.checkpoints.keys()].filter(index => this.group.axis.checkpoints[index] && distance(index) <= SNAP_PIXELS)
      .sort((a, b) => distance(a) - distance(b))[0];
  }

  showValues() {
    const {axis, current, pointed, chosen} = this.group;
    this.name.textContent = axis.names[current];
    this.cost.textContent = this.captions[current];
    this.lines.forEach((line, i) => this.values[i].textContent = line.values[current] < 0 ? 'not read' : formatSize(line.values[current]));
    this.cursor.hidden = (pointed ?? chosen) === null;
    if (this.plot) this.cursor.style.left = `${this.plot.valToPos(this.group.middleOf(current), 'x')}px`;
  }

  drawBands(u) {
    const {positions, axis: {validation, checkpoints}} = this.group;
    const {left, top, width, height} = u.bbox;
    const x = position => Math.round(Math.min(left + width, Math.max(left, u.valToPos(position, 'x', true))));
    const [teal, pink] = [token('teal'), token('pink')];
    u.ctx.save();
    validation.forEach((percent, i) => {
      const [from, to] = [x(positions[i]), x(positions[i + 1])];
      if ((checkpoints[i] || percent) && positions[i + 1] > u.scales.x.min && positions[i] < u.scales.x.max) {
        u.ctx.fillStyle = checkpoints[i] ? withAlpha(pink, .22) : withAlpha(teal, .05 + .0012 * percent);
        u.ctx.fillRect(from, top, checkpoints[i] ? Math.max(3, to - from) : to - from, height);
      }
    });
    u.ctx.restore();
  }

  drawMarks(u) {
    let free = Infinity;
    u.ctx.save();
    u.ctx.setLineDash([3, 3]);
    u.ctx.lineWidth = devicePixelRatio;
    for (const mark of [...this.marks].sort((a, b) => b.position - a.position)) {
      const position = this.group.middleOf(this.group.indexAt(mark.position));
      mark.element.hidden = position < u.scales.x.min || position > u.scales.x.max;
      if (mark.element.hidden) continue;
      free = Math.min(u.valToPos(position, 'x'), free - 22);
      mark.element.style.left = `${free}px`;
      u.ctx.strokeStyle = token(mark.colour);
      u.ctx.beginPath();
      u.ctx.moveTo(u.valToPos(position, 'x', true), u.bbox.top);
      u.ctx.lineTo(u.valToPos(position, 'x', true), u.bbox.top + u.bbox.height);
      u.ctx.stroke();
    }
    u.ctx.restore();
  }
}

// For the browser's console and for tests, which in Firefox see only the window's properties.
window.Charts = Charts;
// Paper gets the whole run, however the screen is zoomed.
addEventListener('beforeprint', () => {
  Charts.shown.forEach(each => (each.onScreen = each.view, each.zoom(each.whole)));
  Charts.drawAll(PRINT_PIXELS);
});
addEventListener('afterprint', () => {
  Charts.shown.forEach(each => each.zoom(each.onScreen ?? each.view));
  Charts.drawAll();
});
