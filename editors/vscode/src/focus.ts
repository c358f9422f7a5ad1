// The focus in the status bar, and the command that changes it.

import * as vscode from 'vscode';
import type { Axes } from './messages';
import type { Session, Sessions } from './sessions';

function textOf({ x, y, z }: Axes): string {
  return `(${x},${y},${z})`;
}

function coordinatesOf({ focus: { focus } }: Session): string | undefined {
  return focus && `block ${textOf(focus.blockIdx)} thread ${textOf(focus.threadIdx)}`;
}

export function showFocus(sessions: Sessions): vscode.Disposable {
  const item = vscode.window.createStatusBarItem('warpsight.focus', vscode.StatusBarAlignment.Left);
  item.name = 'CUDA focus';
  item.command = 'warpsight.changeFocus';
  const changes = sessions.onDidChange(() => {
    const session = sessions.current;
    if (!session) {
      item.hide();
      return;
    }
    const place = session.isStopped ? session.focus.place : undefined;
    item.text = `CUDA: ${session.isStopped ? (coordinatesOf(session) ?? 'no thread') : 'running'}`;
    item.tooltip = place && `GPU ${place.device}, grid ${place.grid}, sm ${place.sm}, warp ${place.warp}, lane ${place.lane}`;
    item.show();
  });
  return vscode.Disposable.from(item, changes);
}

export async function changeFocus(sessions: Sessions): Promise<void> {
  const session = sessions.current;
  if (!session?.isStopped) throw new Error('The focus can be changed while the GPU is paused.');
  const text = await vscode.window.showInputBox({
    title: 'Change the CUDA focus',
    prompt: 'Any of device, kernel, grid, block, thread, sm, warp and lane, each with its value.',
    value: coordinatesOf(session),
  });
  if (text) await session.debug.customRequest('evaluate', { expression: `\`cuda ${text}`, context: 'repl' });
}
