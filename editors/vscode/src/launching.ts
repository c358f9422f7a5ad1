// Completes launch files, and starts sessions without one.

import * as path from 'node:path';
import * as vscode from 'vscode';
import { commandPath, run, type Target } from './command';
import { pickProcess } from './picker';

interface Configuration extends vscode.DebugConfiguration {
  processId?: number | string;
  dump?: string;
  host?: string;
  inject?: boolean;
  sourceFolders?: string[];
  beside?: { type: string };
}

const kAttach = { type: 'warpsight', request: 'attach', name: 'CUDA: Attach' };
// NVIDIA's is among them, so that its launch files work without its extension.
const kPickers = /^\$\{command:(warpsight\.|cuda\.)?pickProcess\}$/;

export function attach(target?: Target): Thenable<boolean> {
  const chosen = target && { name: `CUDA: process ${target.pid}`, processId: target.pid, host: target.host };
  return vscode.debug.startDebugging(vscode.workspace.workspaceFolders?.[0], { ...kAttach, ...chosen });
}

export async function openDump(given?: vscode.Uri): Promise<void> {
  const defaultUri = vscode.workspace.workspaceFolders?.[0]?.uri;
  const file = given ?? (await vscode.window.showOpenDialog({ title: 'Open a CUDA dump', defaultUri }))?.[0];
  if (!file) return;
  const configuration = { ...kAttach, name: path.basename(file.fsPath), warpsightDump: file.toString() };
  await vscode.debug.startDebugging(vscode.workspace.workspaceFolders?.[0], configuration);
}

const provider: vscode.DebugConfigurationProvider = {
  async resolveDebugConfiguration(_folder, given: Configuration) {
    await run(['--version']);
    const configuration: Configuration = given.request ? given : { ...kAttach };
    configuration.sourceFolders ??= vscode.workspace.workspaceFolders?.map((folder) => folder.uri.fsPath);
    const { request, dump, processId, host } = configuration;
    const isChosen = processId !== undefined && !kPickers.test(String(processId));
    if (request !== 'attach' || dump || 'warpsightDump' in configuration || isChosen) return configuration;
    const choice = await pickProcess(host, !configuration.beside);
    return choice && { ...configuration, processId: choice.pid, host: choice.host, inject: choice.injects };
  },

  // A chosen file travels as a URI until now, so that "${...}" in its name is not taken for a variable.
  resolveDebugConfigurationWithSubstitutedVariables(_folder, { warpsightDump, ...configuration }: Configuration) {
    if (configuration.beside && configuration.host) throw new Error("'beside' works only for a process of this machine.");
    if (typeof warpsightDump === 'string') configuration.dump = vscode.Uri.parse(warpsightDump).fsPath;
    return configuration;
  },
};

function attachBeside(session: vscode.DebugSession): void {
  const { beside, processId } = session.configuration as Configuration;
  if (session.type !== 'warpsight' || !beside || processId === undefined) return;
  const pid = Number.parseInt(String(processId), 10);
  const program = beside.type === 'cppdbg' ? { program: `/proc/${pid}/exe` } : {};
  const configuration = { name: `Host: process ${pid}`, request: 'attach', processId: pid, ...program, ...beside };
  void vscode.debug.startDebugging(session.workspaceFolder, configuration);
}

export function registerLaunching(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.debug.registerDebugConfigurationProvider('warpsight', provider),
    vscode.debug.registerDebugConfigurationProvider(
      'warpsight',
      { provideDebugConfigurations: () => [kAttach] },
      vscode.DebugConfigurationProviderTriggerKind.Dynamic,
    ),
    vscode.debug.registerDebugAdapterDescriptorFactory('warpsight', {
      createDebugAdapterDescriptor: (session) =>
        new vscode.DebugAdapterExecutable(commandPath(), ['dap'], { cwd: session.workspaceFolder?.uri.fsPath }),
    }),
    vscode.debug.onDidStartDebugSession(attachBeside),
  );
}
