import * as vscode from 'vscode';
import { pairedHosts, watchProcesses, type Process, type Target } from './command';
import { messageOf, withoutIcons, withoutLinks } from './text';

export interface Choice extends Target {
  injects: boolean;
}

interface Item extends vscode.QuickPickItem {
  host?: string;
  process?: Process;
}

function obstacleOf(process: Process): string {
  return `It ${process.cause ?? 'cannot be attached to'}${process.fix ? `; ${process.fix}` : ''}.`;
}

function itemOf(process: Process, host: string | undefined): Item {
  const icon = process.hold ? 'error' : process.attachable ? 'debug-start' : 'circle-slash';
  const gpus = process.gpus.length > 0 ? [`GPU ${process.gpus.map((gpu) => gpu.id).join(',')}`] : [];
  const detail = process.hold ? `Held for ${process.hold.reason}` : process.attachable ? undefined : obstacleOf(process);
  return {
    label: `${'\u2003'.repeat(process.depth)}$(${icon}) ${process.pid} ${process.state}`,
    description: withoutIcons([...gpus, process.user, process.command].join(' · ')),
    detail: detail && withoutIcons(detail),
    host,
    process,
  };
}

function note(icon: string, text: string, detail?: string): Item[] {
  return [{ label: `$(${icon}) ${withoutIcons(text)}`, detail: detail && withoutIcons(detail) }];
}

/** The processes of each machine, kept fresh for as long as the list is open. */
function pickItem(onlyHost: string | undefined, offersHosts: boolean): Promise<Item | undefined> {
  const list = vscode.window.createQuickPick<Item>();
  list.title = 'Attach to a CUDA process';
  list.matchOnDescription = list.keepScrollPosition = list.ignoreFocusOut = true;
  const sections = new Map<string | undefined, Item[]>();
  const watches: vscode.Disposable[] = [];
  let isOpen = true;

  const show = (host: string | undefined, items: Item[]): void => {
    const active = list.activeItems[0];
    sections.set(host, items);
    list.items = [...sections].flatMap(([name, section]) => [
      { label: name ?? 'This machine', kind: vscode.QuickPickItemKind.Separator },
      ...section,
    ]);
    const same = list.items.find((item) => item.process && item.process.pid === active?.process?.pid && item.host === active.host);
    if (same) list.activeItems = [same];
  };
  const watch = (host: string | undefined): void => {
    if (!isOpen) return;
    const none = note('info', 'No CUDA process is running', "Start one with 'warpsight run -- COMMAND'.");
    show(host, note('loading~spin', 'Looking…'));
    watches.push(
      watchProcesses(
        host,
        (processes) => show(host, processes.length > 0 ? processes.map((one) => itemOf(one, host)) : none),
        (error) => show(host, note('warning', 'The processes cannot be listed', error.message)),
      ),
    );
  };

  watch(onlyHost);
  if (offersHosts) {
    pairedHosts().then(
      (hosts) => hosts.forEach(watch),
      (error: unknown) => isOpen && show('Paired machines', note('warning', 'They cannot be listed', messageOf(error))),
    );
  }
  return new Promise((resolve) => {
    list.onDidAccept(() => {
      if (!list.selectedItems[0]?.process) return;
      resolve(list.selectedItems[0]);
      list.hide();
    });
    list.onDidHide(() => {
      isOpen = false;
      vscode.Disposable.from(list, ...watches).dispose();
      resolve(undefined);
    });
    list.show();
  });
}

/** Without a host, and if `offersHosts`, the paired machines are listed too. */
export async function pickProcess(host: string | undefined, offersHosts: boolean): Promise<Choice | undefined> {
  const item = await pickItem(host, offersHosts && host === undefined);
  const process = item?.process;
  if (!process) return undefined;
  const choice = { pid: process.pid, host: item.host, injects: !process.attachable };
  if (process.attachable) return choice;
  const answer = await vscode.window.showWarningMessage(
    `Process ${process.pid} cannot be attached to as it is.`,
    { modal: true, detail: withoutLinks(obstacleOf(process)) },
    ...(process.injectable ? ['Load the Agent and Attach'] : []),
  );
  return answer === undefined ? undefined : choice;
}
