// What the adapter, the extension and the views say to each other.

export interface Axes {
  x: number;
  y: number;
  z: number;
}

export interface Place {
  device: number;
  grid: number;
  sm: number;
  warp: number;
  lane: number;
}

export interface Focus {
  focus?: { blockIdx: Axes; threadIdx: Axes };
  place?: Place;
}

export type FocusChoice = Partial<Place> & { blockIdx?: Axes; threadIdx?: Axes };

export type Cell = null | boolean | number | string | [number, number, number];
export type Row = Record<string, Cell>;

export interface Table extends Focus {
  columns: string[];
  rows: Row[];
  total: number;
}

export interface Page {
  name: string;
  description: string;
}

export type ViewKind = 'info' | 'warps' | 'lanes' | 'watch';

export interface Query {
  page: string;
  filter: string;
  expressions: string;
  hex: boolean;
  start: number;
  count: number;
}

export type FromView = { type: 'query'; query: Query } | { type: 'focus'; choice: FocusChoice };

export type ToView =
  | { type: 'changed' }
  | { type: 'pages'; pages: Page[] }
  | { type: 'table'; start: number; table: Table }
  | { type: 'notice'; text: string };
