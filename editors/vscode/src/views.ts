// The extension's half of the four tables. A view asks only for the rows that it shows.

import * as vscode from 'vscode';
import type { FromView, Page, Query, Table, ToView, ViewKind } from './messages';
import type { Sessions } from './sessions';
import { messageOf, withoutLinks } from './text';

function pageOf(webview: vscode.Webview, root: vscode.Uri, kind: ViewKind): string {
  const address = (path: string): string => webview.asWebviewUri(vscode.Uri.joinPath(root, path)).toString();
  const policy = `default-src 'none'; style-src ${webview.cspSource}; script-src ${webview.cspSource}`;
  return `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <link rel="stylesheet" href="${address('media/view.css')}"></head>
    <body data-kind="${kind}"><script type="module" src="${address('out/view/main.js')}"></script></body></html>`;
}

class TableView implements vscode.WebviewViewProvider {
  constructor(
    private readonly kind: ViewKind,
    private readonly root: vscode.Uri,
    private readonly sessions: Sessions,
  ) {}

  resolveWebviewView(view: vscode.WebviewView): void {
    const { webview } = view;
    const send = (message: ToView): void => void webview.postMessage(message);
    webview.options = { enableScripts: true, localResourceRoots: [this.root] };
    webview.html = pageOf(webview, this.root, this.kind);
    const subscriptions = vscode.Disposable.from(
      this.sessions.onDidChange(() => send({ type: 'changed' })),
      webview.onDidReceiveMessage(async (message: FromView) => {
        try {
          if (message.type === 'query') send(await this.answer(message.query, send));
          else await this.sessions.current?.debug.customRequest('changeCudaFocus', { focus: message.choice });
        } catch (error) {
          if (message.type === 'query') send({ type: 'notice', text: messageOf(error) });
          else void vscode.window.showErrorMessage(withoutLinks(messageOf(error)));
        }
      }),
    );
    view.onDidDispose(() => void subscriptions.dispose());
  }

  private async answer(query: Query, send: (message: ToView) => void): Promise<ToView> {
    const session = this.sessions.current;
    if (!session?.isStopped) return { type: 'notice', text: session ? 'The GPU is running.' : 'Nothing is being debugged.' };
    if (this.kind === 'info') {
      const { pages } = (await session.debug.customRequest('warpsight/pages')) as { pages: Page[] };
      send({ type: 'pages', pages });
    }
    const request = this.kind === 'watch' ? 'warpsight/warpWatch' : 'warpsight/info';
    const table = (await session.debug.customRequest(request, { ...query, frameId: this.sessions.frameId })) as Table;
    return { type: 'table', start: query.start, table };
  }
}

export function registerViews(root: vscode.Uri, sessions: Sessions): vscode.Disposable {
  const kinds: ViewKind[] = ['info', 'warps', 'lanes', 'watch'];
  return vscode.Disposable.from(
    ...kinds.map((kind) => vscode.window.registerWebviewViewProvider(`warpsight.${kind}`, new TableView(kind, root, sessions))),
    sessions.onDidChange(() => vscode.commands.executeCommand('setContext', 'warpsight.isDebugging', !!sessions.current)),
  );
}
