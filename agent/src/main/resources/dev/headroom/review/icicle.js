// A peak as nested bars, each as wide as its bytes. Choosing a bar zooms into it.
const PART_COLOURS = {
  'parameters': 'blue', 'gradients': 'sky', 'optimizer state': 'violet', 'the batch': 'pink', 'activations': 'amber', 'temporaries': 'teal',
  'garbage': 'failed',
  'other arrays': 'fits', 'graphs of earlier forwards': 'failed',
};
const OWN = 'its own operations';
const GROUPINGS = {
  'By block': ({part, block, line}) => [part, ...block.split('/'), part !== 'activations' && line],
  'By type of layer': ({part, layer}) => [part, layer],
  'By line': ({part, block, line}) => [line || 'no line', part, ...block.split('/')],
};

function treeOf(shares, pathOf) {
  const nodeOf = (name, parent) => ({name, parent, bytes: 0, children: new Map(), parts: new Set()});
  const root = nodeOf('the peak');
  for (const each of shares) {
    let node = root;
    for (const name of [...pathOf(each).filter(Boolean), null]) {
      node.bytes += each.bytes;
      node.parts.add(each.part);
      if (name === null) break;
      if (!node.children.has(name)) node.children.set(name, nodeOf(name, node));
      node = node.children.get(name);
    }
  }
  nameTheRest(root);
  return root;
}

// What a bar has besides its children would be a gap below it.
function nameTheRest(node) {
  const rest = node.bytes - sum([...node.children.values()].map(child => child.bytes));
  node.children.forEach(nameTheRest);
  if (node.children.size > 0 && rest > 0) {
    const name = node.parts.has('activations') && node.parent?.parent ? OWN : 'the rest';
    node.children.set(name, {name, parent: node, bytes: rest, children: new Map(), parts: node.parts});
  }
}

function icicle({bytes, shares}) {
  const bars = el('.icicle');
  const caption = withAttributes(el('p.soft.caption'), {'aria-live': 'polite'});
  const pathTo = node => node.parent ? [...pathTo(node.parent), node] : [node];
  const describe = node => `${pathTo(node).slice(node.parent ? 1 : 0).map(each => each.name).join(' › ')}: ${formatSize(node.bytes)}, ${(100 * node.bytes / bytes).toFixed(1)}% of the peak`;

  function barOf(node) {
    const element = button('.slab', [el('span', node.name), ' ', el('b', formatSize(node.bytes))], () => zoom(node).focus());
    element.style.setProperty('--part', `var(--${(node.parts.size === 1 && PART_COLOURS[[...node.parts][0]]) || 'grey'})`);
    ['pointerenter', 'focus'].forEach(type => element.addEventListener(type, () => caption.textContent = describe(node)));
    return withAttributes(element, {'aria-label': describe(node), title: describe(node)});
  }

  // Bars too thin to see appear once their parent is zoomed into.
  function below(node, zoomed) {
    return el('.row', [...node.children.values()].filter(child => child.bytes > zoomed.bytes / 500).sort((a, b) => b.bytes - a.bytes)
      .map(child => styled(el('.branch', barOf(child), below(child, zoomed)), {width: share(child.bytes, node.bytes)})));
  }

  function zoom(node) {
    const trail = pathTo(node).map(barOf);
    bars.replaceChildren(...trail, below(node, node));
    caption.textContent = node.parent ? describe(node) : 'Choose a bar to zoom in, and one above it to zoom out.';
    return trail.at(-1);
  }

  const groupings = Object.entries(GROUPINGS).filter(([name]) => !name.includes('layer') || shares.some(each => each.layer));
  const choices = groupings.map(([name, pathOf], i) => button('', name, () => group(i, pathOf)));
  function group(chosen, pathOf) {
    choices.forEach((choice, i) => choice.setAttribute('aria-pressed', i === chosen));
    zoom(treeOf(shares, pathOf));
  }

  group(0, Object.values(GROUPINGS)[0]);
  return [el('.controls', choices), bars, caption];
}

function peakCard(title, peak, ...more) {
  const parts = [...treeOf(peak.shares, each => [each.part]).children.values()].sort((a, b) => b.bytes - a.bytes);
  return card(`${title}: ${formatSize(peak.bytes)}`, [peak.moment, more], icicle(peak),
    partsTable(parts.map(part => ({...part, colour: PART_COLOURS[part.name] ?? 'grey'}))), peak.spare && el('p', peak.spare));
}

// A part is {name, bytes, colour}, with optional rows to follow it.
function partsTable(parts) {
  const total = sum(parts.map(part => part.bytes));
  return el('table.parts', parts.map(({name, bytes, colour, rows}) => [
    el('tr', el('td', swatch(colour), breakable(name)), el('td.size', formatSize(bytes)), el('td.size.soft', bytes < total / 200 ? '<1%' : `${Math.round(100 * bytes / total)}%`)), rows]));
}
