// The page of the command diff.
const {diff, before, after} = page;
const ROWS = 15;
const signed = bytes => `${bytes > 0 ? '+' : ''}${formatSize(bytes)}`;

function summary() {
  return el(`section.card.verdict.${diff.status}`, el('h1', diff.headline),
    el('p', el('b', 'Before: '), `${before.name}. ${before.verdict.headline}`), el('p', el('b', 'After: '), `${after.name}. ${after.verdict.headline}`));
}

function changes(title, all) {
  const largestFirst = [...all].sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
  const rest = largestFirst.slice(ROWS);
  const total = figure => sum(rest.map(each => each[figure]));
  const shown = [...largestFirst.slice(0, ROWS),
    ...rest.length > 0 ? [{name: `${rest.length} more`, before: total('before'), after: total('after'), change: total('change')}] : []];
  const longest = Math.max(...shown.flatMap(each => [each.before, each.after]));
  return card(title, all.length === 0 ? 'no change' : [swatch('grey'), 'before', swatch('blue'), 'after'], el('table.changes', shown.map(each => el('tr',
    el('td', breakable(each.name), el('.soft', `${formatSize(each.before)} to ${formatSize(each.after)}`)),
    el('td.bar', el('.meter', bar(each.before, longest, 'grey')), el('.meter', bar(each.after, longest, 'blue'))), el('td.size', signed(each.change))))));
}

// Side by side, each device has one scale.
function overTime(charts, run, name, when) {
  const device = run.devices.find(each => each.top.device === name);
  const top = Math.max(...[before, after].flatMap(each => each.devices).filter(each => each.top.device === name).map(each => each.top.allocated));
  return device && run.axis.positions.length > 0 && card(`${deviceTitle(name)}, ${when}`, '', charts.controls(), charts.add({title: `${name} ${when}`, height: 200, top, lines: [
    {label: 'allocated', values: device.series.allocated, colour: 'blue', fill: .16}, {label: 'peak', values: device.series.peak, colour: 'violet', width: 1.25}]}));
}

function render() {
  Charts.destroyAll();
  const sides = [[before, 'before'], [after, 'after']].map(([run, when]) => ({run, when, charts: new Charts(run.axis)}));
  const names = [...new Set(sides.flatMap(({run}) => run.devices.map(device => device.top.device)))];
  const peaksOf = (run, name) => run.devices.filter(device => device.top.device === name).flatMap(device => device.peak);
  document.querySelector('main').replaceChildren(el('',
    el('header', el('b', 'Headroom'), el('span.soft', 'two runs compared')), summary(),
    diff.newFindings.map(finding => findingCard(finding, '', isFailure(finding) ? 'failed' : finding.level, 'new')),
    diff.goneFindings.map(finding => findingCard(finding, '', 'cleared', 'gone')),
    el('.columns', changes('Peaks', diff.peaks), diff.parts.length > 0 ? changes('Parts of the peak', diff.parts) : changes('Owners at the peak', diff.owners)),
    names.map(name => [el('.columns', sides.map(({run, when, charts}) => overTime(charts, run, name, when))),
      el('.columns', sides.map(({run, when}) => peaksOf(run, name).map(peak => peakCard(`${deviceTitle(name)}, ${when}`, peak))))]),
    changes('Blocks, without their children', diff.blocks),
    diff.notes.map(note => el('p.soft', `Note: ${note}`)), el('p.soft', `By Headroom ${page.version}.`)));
  Charts.drawAll();
}

document.title = `Headroom: ${before.name} and ${after.name}`;
show(render);
