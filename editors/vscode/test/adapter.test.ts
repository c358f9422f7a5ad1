// The adapter on dumps, through Microsoft's test client. WARPSIGHT names the command.

import { DebugClient } from '@vscode/debugadapter-testsupport';
import type { DebugProtocol } from '@vscode/debugprotocol';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import * as path from 'node:path';
import { test, type TestContext } from 'node:test';
import type { Focus, Table } from '../src/messages';

const kRoot = path.resolve(__dirname, '../../../..');
const kCommand = process.env.WARPSIGHT ?? 'warpsight';
const kDebuggee = path.join(kRoot, 'tests/programs/debuggee.cu');
const threadId = 1;

const dumpOf = (name: string): string => path.join(kRoot, `tests/fixtures/${name}.core.gz`);
const lineOf = (mark: string): number => readFileSync(kDebuggee, 'utf8').split('\n').findIndex((text) => text.endsWith(mark)) + 1;

function only<T>(items: T[], index = 0): T {
  const item = items[index];
  assert.ok(item);
  return item;
}

async function open(context: TestContext, name: string, more: object = {}, abilities: object = {}) {
  const client = new DebugClient(kCommand, 'dap', 'warpsight');
  client.defaultTimeout = 20_000;
  await client.start();
  context.after(() => client.stop());
  await client.initializeRequest({ adapterID: 'warpsight', supportsInvalidatedEvent: true, ...abilities });
  const [stopped] = await Promise.all([
    client.waitForEvent('stopped') as Promise<DebugProtocol.StoppedEvent>,
    client.waitForEvent('initialized').then(() => client.configurationDoneRequest()),
    client.attachRequest({ dump: dumpOf(name), sourceFolders: [kRoot], ...more } as object),
  ]);
  const stack = async (id = threadId) => (await client.stackTraceRequest({ threadId: id })).body.stackFrames;
  const unfold = async ({ variablesReference }: { variablesReference: number }, rest: object = {}) =>
    (await client.variablesRequest({ variablesReference, ...rest })).body.variables;
  const evaluate = async (expression: string, frameId?: number, where = 'repl') =>
    (await client.evaluateRequest({ expression, frameId, context: where })).body;
  const custom = async <Body>(command: string, given: object) => (await client.customRequest(command, given)).body as Body;
  return { client, stop: stopped.body, stack, unfold, evaluate, custom };
}

test('a fault has its kind, its stack and the sources of this checkout', async (context) => {
  const { client, stop, stack } = await open(context, 'values');
  assert.deepEqual([stop.reason, stop.threadId, stop.allThreadsStopped], ['exception', threadId, true]);
  const { body } = await client.exceptionInfoRequest({ threadId });
  assert.equal(body.exceptionId, 'illegal-address');
  assert.match(body.details?.stackTrace ?? '', /store_at/);
  assert.deepEqual(
    (await stack()).map((frame) => [frame.name, frame.source?.path, frame.line]),
    [
      ['store_at', kDebuggee, lineOf('@store')],
      ['relay', kDebuggee, lineOf('@relay')],
      ['values', kDebuggee, lineOf('@values')],
    ],
  );
  const page = (await client.stackTraceRequest({ threadId, startFrame: 1, levels: 1 })).body;
  assert.deepEqual([page.totalFrames, page.stackFrames.map((frame) => frame.name)], [3, ['relay']]);
  const { modules } = (await client.modulesRequest({})).body;
  assert.equal(modules.find((one) => one.id === only(page.stackFrames).moduleId)?.symbolStatus, 'Lines and variables');
});

test("threads are the report's groups and the focus", async (context) => {
  const { client, stack } = await open(context, 'calls');
  const report = JSON.parse(execFileSync(kCommand, ['report', dumpOf('calls'), '--json'], { encoding: 'utf8' })) as {
    kernels: { groups: { threads: number; frames: { line: number }[] }[] }[];
  };
  const { groups } = only(report.kernels);
  const [focus, ...threads] = (await client.threadsRequest()).body.threads;
  assert.match(focus?.name ?? '', /^Focus: block/);
  assert.equal(threads.length, groups.length);
  for (const [index, group] of groups.entries()) {
    assert.match(only(threads, index).name, new RegExp(` ${group.threads} threads`));
    assert.deepEqual(
      (await stack(only(threads, index).id)).map((frame) => frame.line),
      group.frames.map((frame) => frame.line),
    );
  }
});

test('variables unfold, come in pages, and name themselves', async (context) => {
  const { client, stack, unfold, evaluate, custom } = await open(context, 'values');
  await custom('changeCudaFocus', { focus: { type: 'software', threadIdx: { x: 5 } } });
  const frameId = only(await stack(), 2).id;
  const { scopes } = (await client.scopesRequest({ frameId })).body;
  const locals = await unfold(only(scopes));
  const named = (list: DebugProtocol.Variable[], name: string) => only(list.filter((one) => one.name === name));
  assert.equal(named(locals, 'small').value, '-15');
  assert.equal(named(await unfold(only(scopes), { format: { hex: true } }), 'small').value, '0xfff1');
  const height = named(await unfold(named(await unfold(named(locals, 'alias')), 'position')), 'z');
  assert.deepEqual([height.value, height.type, height.evaluateName], ['5', 'float', 'alias.position.z']);
  assert.equal(only(await unfold(named(locals, 'target'))).value, '<unreadable: no memory at 0x0>');

  const tile = await evaluate('in_tile[0]@4', frameId, 'watch');
  assert.equal(tile.indexedVariables, 4);
  const page = await unfold(tile, { filter: 'indexed', start: 1, count: 2 });
  assert.deepEqual(page.map((one) => `${one.name} ${one.value}`), ['[1] 1.25', '[2] 1.5']);
  assert.equal((await evaluate(only(page).evaluateName ?? '', frameId)).result, '1.25');
  assert.deepEqual(await unfold(tile, { filter: 'named' }), []);
  const large = await evaluate('out[0]@100000', frameId, 'watch');
  assert.deepEqual((await unfold(large, { start: 99_999, count: 100 })).map((one) => one.name), ['[99999]']);
  assert.match((await unfold(large)).at(-1)?.value ?? '', /100,000 in all/);

  assert.equal(named(await unfold(only(scopes, 1)), 'threadIdx').value, '{x = 5, y = 0, z = 0}');
  for (const { id } of await stack()) {
    const registers = await unfold(only((await client.scopesRequest({ frameId: id })).body.scopes, 2));
    assert.equal(Number(named(registers, '$R1').value), Number((await evaluate('$R1', id)).result));
  }
});

test('the debug console tells commands from expressions', async (context) => {
  const { client, stack, evaluate } = await open(context, 'values');
  const frameId = only(await stack(), 1).id;
  assert.equal((await evaluate('history[2] * 2', frameId)).result, '4');
  assert.equal((await evaluate('p/x wide', frameId)).result, '$1 = 0x123456789a');
  assert.match((await evaluate('bt', frameId)).result, /^#0 +store_at/);
  assert.match((await evaluate('-exec info locals', frameId)).result, /history = \{0, 1, 2\}/);
  await assert.rejects(evaluate('n', frameId), /there is no n here/);
  await assert.rejects(evaluate('bt', frameId, 'hover'), /there is no bt here/);
  await assert.rejects(evaluate('depth = 1', frameId, 'hover'), /would change the program/);
  const labels = async (text: string) =>
    (await client.completionsRequest({ text, column: text.length + 1, frameId })).body.targets.map((one) => one.label);
  assert.deepEqual(await labels('1 + particle.ma'), ['mass']);
  assert.deepEqual(await labels('info war'), ['warps']);
  const changed = client.waitForEvent('changedCudaFocus');
  await evaluate('`cuda thread 7');
  assert.deepEqual(((await changed).body as Focus).focus, {
    type: 'software',
    blockIdx: { x: 0, y: 0, z: 0 },
    threadIdx: { x: 7, y: 0, z: 0 },
  });
});

test('memory is read in its own space, as far as it goes', async (context) => {
  const { stack, evaluate, custom } = await open(context, 'values');
  const read = async (memoryReference: string | undefined, offset: number, count: number) =>
    custom<{ data: string; unreadableBytes: number }>('readMemory', { memoryReference, offset, count });
  const tile = await evaluate('tile', only(await stack(), 2).id);
  assert.equal(Buffer.from((await read(tile.memoryReference, 4, 4)).data, 'base64').readFloatLE(), 0.25);
  const past = await read(tile.memoryReference, 0, 100_000);
  assert.ok(past.unreadableBytes > 0 && past.unreadableBytes <= 100_000 - 32);
  assert.equal(Buffer.from(past.data, 'base64').length + past.unreadableBytes, 100_000);
  assert.deepEqual(await read('0x0', 0, 8), { address: '0x0', data: '', unreadableBytes: 8 });
  await assert.rejects(read('0x0', 0, 2 ** 30), /at most 1.0 MiB/);
});

test('disassembly has exactly the instructions that were asked for', async (context) => {
  const { client, stack } = await open(context, 'values', {}, { linesStartAt1: false });
  const frame = only(await stack());
  assert.equal(frame.line, lineOf('@store') - 1);
  const memoryReference = frame.instructionPointerReference ?? '';
  const { body } = await client.disassembleRequest({ memoryReference, instructionOffset: -200, instructionCount: 400 });
  const instructions = body?.instructions ?? [];
  assert.deepEqual(
    instructions.map((one) => Number(one.address)),
    Array.from({ length: 400 }, (_, index) => Number(memoryReference) + (index - 200) * 16),
  );
  assert.deepEqual([only(instructions).presentationHint, only(instructions, 200).line], ['invalid', frame.line]);
  assert.ok(instructions.some((one) => one.instruction.startsWith('LD.E')));
});

test('code without lines is shown as machine code', async (context) => {
  const { client, stack } = await open(context, 'load-plain');
  const frame = only(await stack());
  const { content } = (await client.sourceRequest({ sourceReference: frame.source?.sourceReference ?? 0 })).body;
  assert.ok(only(content.split('\n'), frame.line - 1).startsWith(frame.instructionPointerReference ?? '?'));
});

test('inlined calls are frames, and a missing source says so', async (context) => {
  const { stack } = await open(context, 'stuck', { sourceFileMap: { '/tmp/warpsight': '/no/such' } });
  const frames = await stack();
  assert.deepEqual(frames.map((frame) => frame.name).slice(-2), ['wait_for_tile (inlined)', 'sum_tiles']);
  assert.match(frames.at(-1)?.source?.origin ?? '', /not found/);
});

test('the tables are filtered and paged, and follow the focus', async (context) => {
  const { client, custom } = await open(context, 'stuck');
  const warps = await custom<Table>('warpsight/info', { page: 'warps', filter: 'block 3,0,0', start: 1, count: 2 });
  assert.deepEqual([warps.total, warps.rows.map((row) => row.thread)], [4, [[32, 0, 0], [64, 0, 0]]]);
  const { sm, warp } = only(warps.rows);
  const invalidated = client.waitForEvent('invalidated');
  const { focus } = await custom<Focus>('changeCudaFocus', { focus: { type: 'hardware', sm, warp, lane: 9 } });
  assert.deepEqual([focus?.blockIdx.x, focus?.threadIdx.x], [3, 41]);
  await invalidated;
  const watched = await custom<Table>('warpsight/warpWatch', { expressions: 'threadIdx.x * 2', filter: 'focus yes' });
  assert.deepEqual(watched.rows.map((row) => row['threadIdx.x * 2']), ['82']);
  await assert.rejects(custom('changeCudaFocus', { focus: { type: 'software', blockIdx: { x: 99 } } }), /no such thread/);
  await assert.rejects(custom('warpsight/info', { page: 'warps', filter: 'colour 3' }), /not a column/);
});

test('a dump cannot be moved or changed', async (context) => {
  const { client, stack } = await open(context, 'values');
  await assert.rejects(client.continueRequest({ threadId }), /dump/);
  await assert.rejects(client.nextRequest({ threadId }), /dump/);
  const { variablesReference } = only((await client.scopesRequest({ frameId: only(await stack()).id })).body.scopes);
  await assert.rejects(client.setVariableRequest({ variablesReference, name: 'depth', value: '1' }), /dump/);
  const { body } = await client.setBreakpointsRequest({ source: { path: kDebuggee }, breakpoints: [{ line: 66 }] });
  assert.match(only(body.breakpoints).message ?? '', /dump/);
  await assert.rejects(client.stepBackRequest({ threadId }), /no request 'stepBack'/);
});
