// What every page is built of. Text from a trace only ever becomes text nodes.
const page = JSON.parse(document.getElementById('data').textContent);

// `spec` is a tag with classes, as in 'td.size', and a div by default.
function el(spec, ...children) {
  const [tag, ...classes] = spec.split('.');
  const element = document.createElement(tag || 'div');
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}

function withAttributes(element, attributes) {
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return element;
}

function button(spec, content, action) {
  const element = el(`button${spec}`, content);
  element.addEventListener('click', action);
  return element;
}

function formatSize(bytes) {
  let size = Math.abs(bytes);
  let unit = 0;
  for (; size >= 1023.5 && unit < 4; unit++) size /= 1024;
  const digits = unit === 0 || size >= 99.95 ? 0 : size >= 9.995 || unit < 3 ? 1 : 2;
  return `${bytes < 0 ? '-' : ''}${size.toFixed(digits)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][unit]}`;
}

const sum = numbers => numbers.reduce((total, each) => total + each, 0);
const token = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const styled = (element, style) => (Object.assign(element.style, style), element);
const swatch = colour => styled(el('span.swatch'), {color: `var(--${colour})`});
const share = (part, whole) => `${100 * Math.max(0, part) / Math.max(1, whole)}%`;
const bar = (part, whole, colour) => styled(el('span'), {width: share(part, whole), color: colour ? `var(--${colour})` : ''});
const card = (title, aside, ...content) => el('section.card', el('.title', el('h3', title), el('span.soft.key', aside)), content);
const sentence = text => text.replace(/^[a-z]+(?=[ ,])/, word => /^(cpu|glibc)$/.test(word) ? word : word[0].toUpperCase() + word.slice(1));
const fix = text => text && text.split(/\. Or,? /).map((each, i) => el('p.fix', el('b', i ? 'Or: ' : 'Fix: '), each));
// A long name may break after a slash or a dot, and not inside a word.
const breakable = name => name.split(/(?<=[/.])/).map(part => [part, el('wbr')]);
const isFailure = finding => finding.rule === 'out-of-memory';
const deviceTitle = name => name === 'cpu' ? 'CPU tensors' : name;

function findingCard(finding, badge, tone, aside, ...more) {
  const [first, ...others] = finding.sites;
  return el(`section.card.finding.${tone}`,
    el('.title', el('h3', badge && el('span.badge', badge), finding.rule), el('span.soft', aside)),
    el('p', sentence(finding.message)),
    (first || finding.detail) && el('p', first && ['At ', el('code', first), finding.detail && ', '], finding.detail),
    finding.stack?.length > 1 && el('p.soft', 'Called by ', finding.stack.slice(1).map((frame, i) => [i > 0 && ', by ', el('code', breakable(frame))])),
    others.length > 0 && el('p.soft', 'Also ', others.map(site => [el('code', site), ' '])),
    fix(finding.fix), more);
}

// Canvases take their colours as they are drawn, so a change of theme draws the page again.
function show(render) {
  render();
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', render);
}
