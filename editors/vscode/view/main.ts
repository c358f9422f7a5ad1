// One table, of which only the rows in sight exist.

import type { FromView, Query, Table, ToView, ViewKind } from '../src/messages';
import { drawRow, element, shownColumns } from './rows.js';

type Choices = Omit<Query, 'start' | 'count'>;

declare function acquireVsCodeApi(): {
  postMessage(message: FromView): void;
  getState(): Choices | undefined;
  setState(state: Choices): void;
};

const kRowHeight = 20; // As in view.css.
const kSpareRows = 20;
const kExamples: Record<ViewKind, string> = {
  info: 'device 0',
  warps: 'block 3,0,0 state stopped',
  lanes: 'state diverged',
  watch: 'diverged no',
};

const editor = acquireVsCodeApi();
const kind = document.body.dataset.kind as ViewKind;
const saved = editor.getState() ?? { page: kind === 'info' ? 'grids' : kind, filter: '', expressions: '', hex: false };

const pages = element('select', { ariaLabel: 'Page' }, element('option', {}, saved.page));
const expressions = element('input', { ariaLabel: 'Expressions', placeholder: 'Expressions: i, out[i]', value: saved.expressions });
const hex = element('input', { type: 'checkbox', checked: saved.hex });
const filter = element('input', { ariaLabel: 'Filter', placeholder: `Filter: ${kExamples[kind]}`, value: saved.filter });
const count = element('span', { className: 'count' });
const notice = element('p', { role: 'status' });
const head = element('thead');
const body = element('tbody');
const scroller = element('main', {}, element('table', {}, head, body));
const controls = kind === 'info' ? [pages] : kind === 'watch' ? [expressions, element('label', {}, hex, 'hex')] : [];
document.body.append(element('header', {}, ...controls, filter, count), notice, scroller);

// One query is out at a time, so fast scrolling cannot pile them up.
let isWaiting = false;
let isStale = false;
let held = { start: 0, end: 0, total: 0 };

function rowsInSight(): { first: number; last: number } {
  const first = Math.floor(scroller.scrollTop / kRowHeight);
  return { first, last: first + Math.ceil(window.innerHeight / kRowHeight) };
}

function ask(): void {
  isStale = isWaiting;
  if (isWaiting) return;
  isWaiting = true;
  const choices = { page: pages.value, filter: filter.value, expressions: expressions.value, hex: hex.checked };
  editor.setState(choices);
  const { first, last } = rowsInSight();
  const start = Math.max(first - kSpareRows, 0);
  editor.postMessage({ type: 'query', query: { ...choices, start, count: last + kSpareRows - start } });
}

function askIfRowsAreMissing(): void {
  const { first, last } = rowsInSight();
  if (first < held.start || Math.min(last, held.total) > held.end) ask();
}

function gap(rows: number): HTMLElement {
  const line = element('tr', { ariaHidden: 'true' });
  line.style.height = `${rows * kRowHeight}px`;
  return line;
}

function draw(table: Table, wanted: number): void {
  const start = Math.min(wanted, table.total);
  held = { start, end: start + table.rows.length, total: table.total };
  notice.textContent = '';
  scroller.classList.remove('stale');
  count.textContent = `${table.total.toLocaleString('en')} ${table.total === 1 ? 'row' : 'rows'}`;
  head.replaceChildren(element('tr', {}, ...shownColumns(table).map((name) => element('th', {}, name))));
  const rows = table.rows.map((row) => drawRow(table, row, (choice) => editor.postMessage({ type: 'focus', choice })));
  body.replaceChildren(gap(start), ...rows, gap(table.total - held.end));
}

window.addEventListener('message', ({ data: message }: MessageEvent<ToView>) => {
  if (message.type === 'changed') {
    ask();
  } else if (message.type === 'pages') {
    if (pages.length === message.pages.length) return;
    const chosen = pages.value;
    pages.replaceChildren(...message.pages.map(({ name, description }) => element('option', { title: description }, name)));
    pages.value = chosen;
  } else {
    isWaiting = false;
    if (message.type === 'table') {
      draw(message.table, message.start);
    } else {
      notice.textContent = message.text;
      count.textContent = '';
      scroller.classList.add('stale');
    }
    if (isStale) ask();
  }
});

pages.addEventListener('change', () => (filter.value = ''));
for (const control of [pages, expressions, hex, filter]) {
  control.addEventListener('change', () => {
    scroller.scrollTop = 0;
    ask();
  });
}
scroller.addEventListener('scroll', askIfRowsAreMissing);
window.addEventListener('resize', askIfRowsAreMissing);
ask();
