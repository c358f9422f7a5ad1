// Runs the warpsight command.

import { execFile, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import * as vscode from 'vscode';

export interface Process {
  pid: number;
  depth: number;
  user: string;
  command: string;
  gpus: { id: number }[];
  state: string;
  attachable: boolean;
  injectable: boolean;
  cause: string | null;
  fix: string | null;
  hold: { reason: string; seconds_left: number | null; may_resume: boolean } | null;
}

export interface Target {
  pid: number;
  /** Undefined for this machine. */
  host: string | undefined;
}

export function commandPath(): string {
  return vscode.workspace.getConfiguration('warpsight').get<string>('path') || 'warpsight';
}

function withHost(words: string[], host: string | undefined): string[] {
  return host === undefined ? words : [...words, `--host=${host}`];
}

function explain(error: Error & { code?: unknown }, errors: string): Error {
  if (error.code !== 'ENOENT') return new Error(errors.trim() || error.message);
  return new Error(`${commandPath()} was not found. Put warpsight's bin folder in PATH, or set warpsight.path.`);
}

export function run(words: string[], host?: string): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(commandPath(), withHost(words, host), { maxBuffer: 64 << 20 }, (error, output, errors) => {
      if (error) reject(explain(error, errors));
      else resolve(output);
    });
  });
}

export async function pairedHosts(): Promise<string[]> {
  const { hosts } = JSON.parse(await run(['pair', '--list', '--json'])) as { hosts: { name: string }[] };
  return hosts.map((host) => host.name);
}

/** Gives the list whenever it has changed, until it is disposed of or fails. */
export function watchProcesses(
  host: string | undefined,
  onList: (processes: Process[]) => void,
  onEnd: (error: Error) => void,
): vscode.Disposable {
  const child = spawn(commandPath(), withHost(['ps', '--json', '--watch'], host));
  let errors = '';
  let isOver = false;
  const end = (error?: Error): void => {
    if (!isOver && error) onEnd(explain(error, errors));
    isOver = true;
    child.kill();
  };
  child.stderr.on('data', (data: Buffer) => (errors = (errors + data.toString()).slice(-4096)));
  child.on('error', end);
  child.on('close', () => end(new Error('The list of processes has ended.')));
  createInterface(child.stdout).on('line', (line) => {
    try {
      if (!isOver) onList((JSON.parse(line) as { processes: Process[] }).processes);
    } catch (error) {
      end(error as Error);
    }
  });
  return new vscode.Disposable(() => end());
}
