import * as vscode from 'vscode';
import { changeFocus, showFocus } from './focus';
import { Holds } from './holds';
import { attach, openDump, registerLaunching } from './launching';
import { pickProcess } from './picker';
import { Reports } from './reports';
import { Sessions } from './sessions';
import { registerViews } from './views';

export function activate(context: vscode.ExtensionContext): void {
  const sessions = new Sessions();
  const reports = new Reports();
  const log = vscode.window.createOutputChannel('warpsight', { log: true });
  const { registerCommand, executeCommand } = vscode.commands;
  context.subscriptions.push(
    sessions,
    log,
    new Holds(reports, log),
    registerLaunching(),
    registerViews(context.extensionUri, sessions),
    showFocus(sessions),
    vscode.workspace.registerTextDocumentContentProvider(Reports.scheme, reports),
    registerCommand('warpsight.attach', () => attach()),
    registerCommand('warpsight.openDump', openDump),
    registerCommand('warpsight.changeFocus', () => changeFocus(sessions)),
    registerCommand('warpsight.showWarps', () => executeCommand('warpsight.warps.focus')),
    // For the launch files of other debuggers.
    registerCommand('warpsight.pickProcess', async () => (await pickProcess(undefined, false))?.pid.toString()),
  );
}
