// Says when a program is held.

import * as vscode from 'vscode';
import { pairedHosts, run, watchProcesses, type Process } from './command';
import { attach } from './launching';
import type { Reports } from './reports';
import { messageOf, shortened, withoutLinks } from './text';

// Between looks for machines that have been paired, or can be reached again.
const kRetryMilliseconds = 30_000;

export class Holds implements vscode.Disposable {
  private readonly watches = new Map<string | undefined, vscode.Disposable>();
  private readonly held = new Map<string | undefined, Set<number>>();
  private readonly timer = setInterval(() => void this.renew(), kRetryMilliseconds);
  private readonly settings = vscode.workspace.onDidChangeConfiguration((change) => {
    if (!change.affectsConfiguration('warpsight')) return;
    this.keepOnly([]);
    void this.renew();
  });

  constructor(
    private readonly reports: Reports,
    private readonly log: vscode.LogOutputChannel,
  ) {
    void this.renew();
  }

  dispose(): void {
    clearInterval(this.timer);
    this.settings.dispose();
    this.keepOnly([]);
  }

  private keepOnly(hosts: (string | undefined)[]): void {
    for (const [host, watch] of this.watches) {
      if (hosts.includes(host)) continue;
      watch.dispose();
      this.watches.delete(host);
    }
  }

  private async renew(): Promise<void> {
    const where = vscode.workspace.getConfiguration('warpsight').get<string>('watchForHolds');
    if (where === 'off') return;
    this.watch(undefined);
    try {
      const hosts = where === 'local' ? [] : await pairedHosts();
      this.keepOnly([undefined, ...hosts]);
      for (const host of hosts) this.watch(host);
    } catch (error) {
      this.log.warn(messageOf(error));
    }
  }

  private watch(host: string | undefined): void {
    if (this.watches.has(host)) return;
    const onEnd = (error: Error): void => {
      this.log.warn(`${host ?? 'This machine'}: ${error.message}`);
      this.watches.delete(host);
    };
    this.watches.set(host, watchProcesses(host, (processes) => this.takeIn(host, processes), onEnd));
  }

  private takeIn(host: string | undefined, processes: Process[]): void {
    const before = this.held.get(host);
    const held = processes.filter((process) => process.hold);
    this.held.set(host, new Set(held.map((process) => process.pid)));
    for (const process of held) {
      if (!before?.has(process.pid)) void this.announce(host, process);
    }
  }

  private async announce(host: string | undefined, process: Process): Promise<void> {
    const { pid, hold, command } = process;
    const where = host === undefined ? '' : ` on ${host}`;
    const outcome = hold?.may_resume ? 'lets it go on' : 'gives it its CUDA error';
    const text = `Process ${pid}${where} is held for ${hold?.reason ?? 'a fault'}. Release ${outcome}. ${shortened(command, 80)}`;
    // A warning would fade after some seconds.
    const answer = await vscode.window.showErrorMessage(withoutLinks(text), 'Attach', 'Show report', 'Release');
    try {
      if (answer === 'Attach') await attach({ pid, host });
      if (answer === 'Release') await run(['release', String(pid)], host);
      if (answer !== 'Show report') return;
      await this.reports.show({ pid, host });
      // The other two choices are still to be made.
      if (this.held.get(host)?.has(pid)) await this.announce(host, process);
    } catch (error) {
      void vscode.window.showErrorMessage(withoutLinks(messageOf(error)));
    }
  }
}
