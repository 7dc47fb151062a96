// The page of the command report.
const OWNER_COLOURS = ['blue', 'sky', 'violet', 'amber', 'pink', 'teal', 'grey'];
const HOST_COLOURS = ['blue', 'amber', 'violet', 'pink', 'grey'];
// A limit far above the run would flatten its lines.
const LIMIT_SHOWN_FROM = 1 / 6;
const RANKED = 12;

const toneOf = mark => mark.cleared ? 'cleared' : isFailure(mark.finding) ? 'failed' : mark.finding.level;
const levelOf = finding => isFailure(finding) ? 'failure' : finding.level === 'warn' ? 'warning' : 'note';

function verdict({status, headline, details, fix: remedy}, heading) {
  return el(`section.card.verdict.${status}`, el(heading, headline), details.map(detail => el('p', detail)), fix(remedy));
}

function tile({title, bytes, limit, parts, tone, remark}) {
  const [own, others] = Object.values(parts);
  const terms = Object.entries(parts).filter(([, part], i) => part > 0 || i === 2).map(([name, part]) => `${formatSize(part)} ${name}`);
  return el(`.card.tile.${tone}`, el('.soft', title), el('b', formatSize(bytes)), ' ', limit > 0 && [
    el('span.soft', `of ${formatSize(limit)}`), el('.meter', bar(own, limit), bar(others, limit, 'grey')), el('p.soft', terms.join(' + '))],
    remark && el('p.remark', remark));
}

function findings(run) {
  return run.findings.map((mark, i) => {
    const {finding} = mark;
    const aside = [levelOf(finding), finding.device, finding.bytes > 0 && formatSize(finding.bytes), mark.firstStep > 0 && `from step ${mark.firstStep}`,
      finding.step > mark.firstStep && `figures of step ${finding.step}`];
    const isRepeated = run.findings.slice(0, i).some(earlier => !earlier.cleared && earlier.finding.fix === finding.fix);
    const element = findingCard(isRepeated ? {...finding, fix: 'the same as above'} : finding, i + 1, toneOf(mark), aside.filter(Boolean).join(' · '), mark.cleared && el('p.soft', `Withdrawn: ${mark.cleared}`));
    return withAttributes(element, {id: `finding-${i + 1}`, tabindex: -1});
  });
}

function marksOn(run, belongs) {
  return run.findings.flatMap((mark, i) => {
    if (!belongs(mark.finding.device)) return [];
    const name = `Finding ${i + 1}, ${mark.finding.rule}: ${mark.finding.message}`;
    const element = withAttributes(el(`a.badge.marker.${toneOf(mark)}`, i + 1), {href: `#finding-${i + 1}`, title: name, 'aria-label': name});
    const position = mark.position + (isFailure(mark.finding) ? 1 : 0);
    return [{element, position, colour: {warn: 'warned', failed: 'failed'}[toneOf(mark)] ?? 'unknown'}];
  });
}

function bandKey(axis) {
  return [axis.validation.some(Boolean) && [swatch('teal'), 'validation'], axis.checkpoints.some(Boolean) && [swatch('pink'), 'save or load']];
}

// A limit holds until it is read again.
function limitLine(label, readings, peak, limit, colour = 'ink') {
  let latest = readings.find(bytes => bytes > 0);
  const values = readings.map(bytes => latest = bytes > 0 ? bytes : latest ?? limit);
  return limit > 0 && peak >= limit * LIMIT_SHOWN_FROM && {label, values, colour, isLimit: true, width: 1.5};
}

const offChart = (name, peak, limit) => limit > 0 && peak < limit * LIMIT_SHOWN_FROM && `${name} ${formatSize(limit)}, far above`;

function peakMark(device, [peak]) {
  const name = `The peak's parts, ${peak?.moment}`;
  return peak?.position > 0 ? [{position: peak.position, colour: 'violet',
    element: withAttributes(el('a.badge.marker.peak', '▲'), {href: `#peak-${device}`, title: name, 'aria-label': name})}] : [];
}

function deviceCharts(charts, run, {top, series, owners, peak}) {
  const title = deviceTitle(top.device);
  const highest = Math.max(top.needed, top.reserved);
  const shared = series.available.some((bytes, i) => bytes >= 0 && series.capacity[i] - bytes > top.capacity / 100);
  const lines = [
    {label: 'allocated', values: series.allocated, colour: 'blue', fill: .16},
    {label: 'peak', values: series.peak, colour: 'violet', width: 1.25},
    top.reserved > 0 && {label: 'reserved', values: series.reserved, colour: 'amber'},
    top.reserved > 0 && {label: 'reserved but unusable', values: series.stranded, colour: 'pink'},
    shared && limitLine('left by others', series.available, highest, top.capacity, 'grey'),
    limitLine('capacity', series.capacity, highest, top.capacity),
  ].filter(Boolean);
  const layers = Object.entries(owners.parts).map(([label, values], i) => ({label, values, colour: OWNER_COLOURS[i], fill: 1, width: 0}))
    .filter(layer => layer.values.some(bytes => bytes > 0));
  return [
    card(title, [offChart('capacity', highest, top.capacity), bandKey(run.axis)],
      charts.add({title, lines, height: 250, marks: [...marksOn(run, device => device === top.device), ...peakMark(top.device, peak)]})),
    layers.length > 0 && card(`${title} between steps, by owner`, 'counted again after each change by a tenth',
      charts.add({title: `${title} by owner`, lines: layers, height: 190, stacked: true, captions: owners.moments})),
  ];
}

function hostChart(charts, run) {
  const {series, peak, limit} = run.host;
  const lines = [
    {label: 'resident', values: series.rss, colour: 'blue', fill: .16},
    {label: 'heap', values: series.heap, colour: 'violet', width: 1.25},
    limitLine('limit', series.limit, peak, limit),
  ].filter(Boolean);
  return card('Host', [offChart('limit', peak, limit), bandKey(run.axis)],
    charts.add({title: 'the host', lines, height: 190, marks: marksOn(run, device => !run.devices.some(each => each.top.device === device))}));
}

function transfers(charts, all) {
  return all.length > 0 && card('Saves and loads', 'choose one to see it in the charts',
    el('.scrolls', el('table.transfers', all.map(({position, text}) => el('tr', el('td', button('.link', text, () => charts.reveal(position))))))));
}

function memoryOverTime(charts, run) {
  return [el('h2', 'Memory over the run'), charts.controls(), run.devices.map(device => deviceCharts(charts, run, device)), hostChart(charts, run),
    transfers(charts, run.transfers)];
}

function owners(title, counted, moment, colours, managers = {}) {
  const rows = Object.entries(managers).slice(0, 5).map(([name, bytes]) => el('tr.inner', el('td', breakable(name)), el('td.size', formatSize(bytes)), el('td')));
  const parts = Object.entries(counted).map(([name, bytes], i) => ({name, bytes, colour: colours[i], rows: name === 'arrays on managers' && rows}))
    .filter(part => part.bytes > 0);
  const total = sum(parts.map(part => part.bytes));
  return total > 0 && card(`${title}: ${formatSize(total)}`, moment,
    el('.meter.thick', parts.map(part => bar(part.bytes, total, part.colour))), partsTable(parts));
}

function holders(charts, {top, peak: [peak], atCensus, counted, managers}) {
  const title = deviceTitle(top.device);
  if (!peak) return owners(title, atCensus, counted, OWNER_COLOURS, managers);
  const link = peak.position > 0 && [' ', button('.link', 'Show in the chart', () => charts.reveal(peak.position))];
  return [withAttributes(peakCard(`${peak.isThePeak ? 'The' : 'Near the'} peak of ${title}`, peak, link), {id: `peak-${top.device}`}),
    el('.columns', ranking('Its activations by block', 'each with its children', peak.blocks), ranking('Its activations by type of layer', '', peak.layers))];
}

// The rows add up to the whole.
function ranking(title, aside, all) {
  const rest = all.slice(RANKED);
  const rows = [...all.slice(0, RANKED), ...rest.length > 0 ? [{path: `${rest.length} more`, bytes: sum(rest.map(each => each.bytes))}] : []];
  const longest = Math.max(...rows.map(row => row.bytes));
  return all.length > 0 && card(title, aside, el('table.ranking', rows.map(({path, bytes}) =>
    el('tr', el('td', breakable(path)), el('td.bar', el('.meter', bar(bytes, longest))), el('td.size', formatSize(bytes))))));
}

function tensors(all, counted) {
  return all.length > 0 && card('Largest tensors', counted, el('table.tensors', all.map(({count, tensor, device, holder, line, bytes}) => el('tr',
    el('td', count > 1 && `${count} × `, tensor, el('.soft', `${device}, ${holder}`, line && [', from ', el('code', line)])),
    el('td.size', formatSize(count * bytes), count > 1 && el('.soft', `${formatSize(bytes)} each`))))));
}

function models(all) {
  return all.length > 0 && card('Models', 'a peak is the most that one held, with its largest request', el('table.models',
    el('tr.soft', el('td'), ['at the end', 'requests', 'peak'].map(name => el('td.size', name))),
    all.map(({name, bytes, requests, peak, unloaded}) => el('tr', el('td', name),
      [unloaded ? 'unloaded' : formatSize(bytes), requests.toLocaleString('en'), formatSize(peak)].map(figure => el('td.size', figure))))));
}

function fit({answer, notes}) {
  return card('What fits', '', answer.map(line => el('p', line)), notes.map(note => el('p.soft', note)));
}

function remedies(run) {
  return run.remedies.length > 0 && card(run.verdict.status === 'failed' ? 'Other remedies' : 'Remedies', 'the best first',
    el('ol.remedies', run.remedies.map(({text, fits}) => el(fits ? 'li' : 'li.soft', sentence(text)))), el('p.soft', run.notInDjl));
}

function runSection(run, heading) {
  const cards = findings(run);
  const isSuspect = mark => toneOf(mark) === 'note' && mark.finding.rule === 'leak' && run.verdict.status !== 'fits';
  const isUrgent = i => ['warn', 'failed'].includes(toneOf(run.findings[i])) || isSuspect(run.findings[i]);
  const notes = cards.filter((_, i) => !isUrgent(i));
  const charts = run.axis.positions.length > 0 && new Charts(run.axis);
  const held = [...run.devices.map(device => holders(charts, device)), owners('Host', run.host.atCensus, run.host.counted, HOST_COLOURS)].filter(Boolean);
  return [
    verdict(run.verdict, heading), cards.filter((_, i) => isUrgent(i)), el('.tiles', run.tiles.map(tile)), run.verdict.status === 'failed' && remedies(run),
    run.cures.length > 0 && card('Cures', '', run.cures.map(cure => el('p', cure))),
    charts && memoryOverTime(charts, run),
    notes.length > 0 && [el('h2', 'Notes'), notes],
    models(run.models), run.fit.map(fit), run.verdict.status !== 'failed' && remedies(run),
    held.length > 0 && el('h2', 'Who held the memory'), held,
    el('.columns', ranking('Memory that each block adds', 'without its children', run.blocks), tensors(run.tensors, run.tensorsCounted)),
    el('p.soft', `${run.facts}. Report by Headroom ${page.version}.`), run.notes.map(note => el('p.soft', `Note: ${note}`)),
  ];
}

// The address has the chosen run, so that a reload or a link keeps it.
const chosenRun = () => page.runs[new URLSearchParams(location.search).get('run')] ?? page.runs[0];
const runHolder = el('');

function choose(index) {
  history.pushState(null, '', `?run=${index}`);
  showRun();
  runHolder.scrollIntoView();
}

function fleet({status, headline, rows, groups}) {
  const nameOf = row => withAttributes(button('.link', breakable(row.name), () => choose(row.index)), {'data-run': row.index});
  return [el(`section.card.verdict.${status}`, el('h1', headline)),
    card('Runs', 'the worst first; choose one to see it below', el('.scrolls', el('table.runs', rows.map(row => el(`tr.${row.status}`,
      el('td.status', row.status), el('td', nameOf(row), el('.soft', `${row.headline} It ran ${row.steps}.`)), el('td.size', formatSize(row.peak))))))),
    groups.length > 0 && el('details', el('summary', 'Findings across all runs'),
      groups.map(({finding, runs}) => findingCard(finding, '', finding.level, `in ${runs.length} of ${rows.length} runs`, el('p.soft', runs.join(', ')))))];
}

let shownRun;

function showRun() {
  const run = shownRun = chosenRun();
  const isOneOfMany = page.fleet.length > 0;
  document.querySelectorAll('[data-run]').forEach(link => link.setAttribute('aria-current', page.runs[link.dataset.run] === run));
  Charts.destroyAll();
  runHolder.replaceChildren(el('', isOneOfMany && el('h2.run', run.name),
    page.runs.indexOf(run) >= page.charted && el('p.soft', `This page has the charts of ${page.charted} runs. For this one's, give its trace alone to report --html.`),
    runSection(run, isOneOfMany ? 'h3.headline' : 'h1')));
  Charts.drawAll();
}

const subject = page.fleet.length > 0 ? `${page.fleet[0].rows.length} runs` : page.runs[0].name;
document.title = `Headroom: ${subject}`;
document.querySelector('main').append(el('header', el('b', 'Headroom'), el('span.soft', subject)), el('', page.fleet.map(fleet)), runHolder);
show(showRun);
addEventListener('popstate', () => chosenRun() === shownRun || showRun());
