// Draws the rows of a table. Values only ever become text nodes.

import type { Axes, Cell, FocusChoice, Place, Row, Table } from '../src/messages';

const kLanes = 32;
const kLaneColumn = 'lanes';

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function textOf(cell: Cell | undefined): string {
  if (Array.isArray(cell)) return `(${cell.join(',')})`;
  if (typeof cell === 'boolean') return cell ? 'yes' : 'no';
  return String(cell ?? '-');
}

/** The thread that a row stands for; undefined if it stands for none. */
function choiceOf(row: Row, focus: Place | undefined): FocusChoice | undefined {
  const number = (name: string): number | undefined => (typeof row[name] === 'number' ? row[name] : undefined);
  const axes = (name: string): Axes | undefined => {
    const cell = row[name];
    return Array.isArray(cell) ? { x: cell[0], y: cell[1], z: cell[2] } : undefined;
  };
  if (number('lane') !== undefined) return { ...focus, lane: number('lane') };
  const [device, grid] = [number('device'), number('grid')];
  if (grid === undefined) return undefined;
  if (number('warp') !== undefined) return { device, grid, sm: number('sm'), warp: number('warp') };
  return { device, grid, blockIdx: axes('block'), threadIdx: axes('thread') };
}

function laneCells(row: Row, focus: Place | undefined, choose: (lane: number) => void): HTMLElement[] {
  return Array.from({ length: kLanes }, (_, lane) => {
    const has = (mask: Cell | undefined): boolean => ((Number(mask) >>> lane) & 1) === 1;
    const state = has(row.active) ? 'active' : has(row.valid) ? 'diverged' : 'exited';
    const cell = element('button', { className: `lane ${state}`, title: `Lane ${lane}: ${state}`, tabIndex: -1 });
    cell.classList.toggle('focus', row.focus === true && lane === focus?.lane);
    cell.addEventListener('click', (event) => {
      event.stopPropagation();
      if (state !== 'exited') choose(lane);
    });
    return cell;
  });
}

/** A warp's two masks become its lanes, ahead of the places that matter less. */
export function shownColumns({ columns }: Table): string[] {
  if (!columns.includes('valid')) return columns.filter((name) => name !== 'focus');
  const first = ['block', 'thread', kLaneColumn, 'state', 'location'];
  return [...first, ...columns.filter((name) => ![...first, 'focus', 'valid', 'active'].includes(name))];
}

export function drawRow(table: Table, row: Row, setFocus: (choice: FocusChoice) => void): HTMLTableRowElement {
  const choice = choiceOf(row, table.place);
  const cells = shownColumns(table).map((name) =>
    name === kLaneColumn && !(name in row)
      ? element('td', {}, ...laneCells(row, table.place, (lane) => setFocus({ ...choice, lane })))
      : element('td', { title: textOf(row[name]) }, textOf(row[name])),
  );
  const line = element('tr', {}, ...cells);
  const isWarp = 'valid' in row;
  line.classList.toggle('focus', row.focus === true);
  line.classList.toggle('diverged', row.diverged === true || row.state === 'diverged');
  line.classList.toggle('breakpoint', isWarp && row.state === 'breakpoint');
  line.classList.toggle('fault', isWarp && row.state !== 'breakpoint' && row.state !== 'stopped');
  if (choice) {
    line.tabIndex = 0;
    line.addEventListener('click', () => setFocus(choice));
    line.addEventListener('keydown', (event) => {
      if (event.key === 'Enter') setFocus(choice);
    });
  }
  return line;
}
