
// The charts of one run. They share their x axis, so they hover and zoom together.
const token = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function formatSize(bytes) {
  let size = Math.abs(bytes);
  let unit = 0;
  for (; size >= 1023.5 && unit < 4; unit++) size /= 1024;
  const digits = unit === 0 || size >= 99.95 ? 0 : size >= 9.995 || unit < 3 ? 1 : 2;
  return `${bytes < 0 ? '-' : ''}${size.toFixed(digits)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][unit]}`;
}

function withAlpha(hex, alpha) {
  return hex + Math.round(255 * alpha).toString(16).padStart(2, '0');
}

class Charts {
  constructor(axis) {
    this.axis = axis;
    this.plots = [];
    this.range = [axis.positions[0], Math.max(axis.positions.at(-1), axis.positions[0] + 1)];
  }

  stepAt(position) {
    const {positions, steps} = this.axis;
    const next = positions.findIndex(each => each >= position);
    if (next <= 0) return steps.at(next);
    const share = (position - positions[next - 1]) / (positions[next] - positions[next - 1]);
    return Math.round(steps[next - 1] + share * (steps[next] - steps[next - 1]));
  }

  // Ticks stand at round step numbers, wherever validation has pushed them.
  ticks(min, max, pixels) {
    const {positions, steps} = this.axis;
    const [first, last] = [this.stepAt(min), this.stepAt(max)];
    const wanted = Math.max(1, (last - first) / Math.max(2, pixels / 90));
    const power = 10 ** Math.floor(Math.log10(wanted));
    const gap = [1, 2, 5, 10].find(factor => factor * power >= wanted) * power;
    const ticks = [];
    for (let step = Math.ceil(first / gap) * gap; step <= last; step += gap) {
      const next = steps.findIndex(each => each >= step);
      const before = next > 0 ? Math.min(steps[next] - step, positions[next] - positions[next - 1]) : 0;
      const position = positions[next] - before;
      const apart = !ticks.length || (position - ticks.at(-1).position) / (max - min) * pixels > 50;
      if (position >= min && position <= max && apart) ticks.push({position, step});
    }
    return ticks;
  }

  // A line is {label, values, colour}, with an optional fill, dash, and `shown` for what the legend says.
  add(parent, {positions = this.axis.positions, lines, height, marks = []}) {
    const top = Math.max(1024, ...lines.map(line => Math.max(...line.values)));
    const grid = {stroke: token('rule'), width: 1};
    const style = {stroke: token('soft'), grid, ticks: {show: false}, font: '12px system-ui, sans-serif'};
    let ticks = [];
    const plot = new uPlot({
      width: parent.clientWidth,
      height,
      padding: [marks.length ? 26 : 10, 14, 0, 0],
      cursor: {sync: {key: 'run', scales: ['x', null]}, y: false, points: {size: 6}, bind: {dblclick: () => () => this.zoom(this.range)}},
      scales: {x: {time: false, min: this.range[0], max: this.range[1]}, y: {range: () => [0, top * 1.05]}},
      axes: [
        {...style, size: 28, grid: {show: false},
          splits: (u, _, min, max) => (ticks = this.ticks(min, max, u.width)).map(tick => tick.position),
          values: () => ticks.map(tick => tick.step.toLocaleString('en'))},
        {...style, size: 68, space: 36, incrs: Array.from({length: 50}, (_, power) => 2 ** power),
          values: (u, splits) => splits.map(bytes => bytes ? formatSize(bytes).replace(/\.0+ |(\.\d)0 /, '$1 ') : '0')},
      ],
      series: [
        {label: this.axis.unit, value: (u, position) => this.stepAt(position ?? positions.at(-1)).toLocaleString('en')},
        ...lines.map(line => this.series(line, positions.length)),
      ],
      hooks: {
        drawClear: [u => this.drawBands(u)],
        draw: [u => this.drawMarks(u, marks)],
        setScale: [(u, key) => key === 'x' && this.zoom([u.scales.x.min, u.scales.x.max])],
      },
    }, [positions, ...lines.map(line => line.values.map(value => value < 0 ? null : value))], parent);
    marks.forEach(mark => plot.over.append(mark.element));
    new ResizeObserver(() => plot.setSize({width: parent.clientWidth, height})).observe(parent);
    this.plots.push(plot);
  }

  series(line, count) {
    const colour = token(line.colour);
    const shown = line.shown ?? line.values;
    return {
      label: line.label, stroke: colour, width: line.width ?? 1.75, dash: line.dash, spanGaps: true, points: {show: count < 3},
      fill: line.fill ? withAlpha(colour, line.fill) : undefined,
      value: (u, value, series, index) => {
        const bytes = index == null ? shown.findLast(each => each >= 0) : shown[index];
        return bytes >= 0 ? formatSize(bytes) : '';
      },
    };
  }

  zoom([min, max]) {
    for (const plot of this.plots) {
      if (plot.scales.x.min !== min || plot.scales.x.max !== max) plot.setScale('x', {min, max});
    }
  }

  drawBands(u) {
    const {positions, validation, checkpoint} = this.axis;
    const {left, top, width, height} = u.bbox;
    const x = position => Math.round(Math.min(left + width, Math.max(left, u.valToPos(position, 'x', true))));
    const [teal, pink] = [token('teal'), token('pink')];
    u.ctx.save();
    positions.forEach((position, i) => {
      const [from, to] = [x(positions[i - 1] ?? position), x(position)];
      const visible = position >= u.scales.x.min && (positions[i - 1] ?? position) <= u.scales.x.max;
      if (visible && (checkpoint[i] || validation[i])) {
        u.ctx.fillStyle = checkpoint[i] ? withAlpha(pink, .22) : withAlpha(teal, .05 + .0012 * validation[i]);
        u.ctx.fillRect(from, top, checkpoint[i] ? Math.max(3, to - from) : to - from, height);
      }
    });
    u.ctx.restore();
  }

  drawMarks(u, marks) {
    let free = -Infinity;
    u.ctx.save();
    u.ctx.setLineDash([3, 3]);
    for (const mark of [...marks].sort((a, b) => a.position - b.position)) {
      const position = Math.min(Math.max(mark.position, this.range[0]), this.range[1]);
      const visible = position >= u.scales.x.min && position <= u.scales.x.max;
      mark.element.style.display = visible ? '' : 'none';
      if (!visible) continue;
      const at = Math.max(u.valToPos(position, 'x'), free);
      free = at + 22;
      mark.element.style.left = `${at}px`;
      u.ctx.strokeStyle = token(mark.colour);
      u.ctx.lineWidth = devicePixelRatio;
      u.ctx.beginPath();
      u.ctx.moveTo(u.valToPos(position, 'x', true), u.bbox.top);
      u.ctx.lineTo(u.valToPos(position, 'x', true), u.bbox.top + u.bbox.height);
      u.ctx.stroke();
    }
    u.ctx.restore();
  }

  destroy() {
    this.plots.forEach(plot => plot.destroy());
  }
}
