import * as vscode from 'vscode';
import { run, type Target } from './command';

/** Shows `warpsight report` as a read-only document. */
export class Reports implements vscode.TextDocumentContentProvider {
  static readonly scheme = 'warpsight-report';
  private readonly texts = new Map<string, string>();

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.query) ?? 'This report is from an earlier window.';
  }

  async show({ pid, host }: Target): Promise<void> {
    const text = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: `Reading process ${pid}` },
      () => run(['report', String(pid)], host),
    );
    const query = String(Date.now());
    this.texts.set(query, text);
    await vscode.window.showTextDocument(vscode.Uri.from({ scheme: Reports.scheme, path: `/Report of ${pid}`, query }));
  }
}
