// Follows the state of warpsight's debug sessions.

import type { DebugProtocol } from '@vscode/debugprotocol';
import * as vscode from 'vscode';
import type { Focus } from './messages';

export interface Session {
  readonly debug: vscode.DebugSession;
  isStopped: boolean;
  focus: Focus;
}

const kMoves = ['continue', 'next', 'stepIn', 'stepOut'];

/** False if the message changes nothing that is shown. */
function apply(session: Session, message: DebugProtocol.Event | DebugProtocol.Response): boolean {
  if (!('event' in message)) {
    if (!message.success || !kMoves.includes(message.command)) return false;
    session.isStopped = false;
  } else if (message.event === 'changedCudaFocus') {
    session.focus = message.body as Focus;
  } else if (['stopped', 'continued', 'terminated'].includes(message.event)) {
    session.isStopped = message.event === 'stopped';
  } else if (message.event !== 'invalidated') {
    return false;
  }
  return true;
}

export class Sessions implements vscode.Disposable {
  private readonly all = new Map<string, Session>();
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changes.event;

  private readonly subscriptions = vscode.Disposable.from(
    this.changes,
    vscode.debug.registerDebugAdapterTrackerFactory('warpsight', {
      createDebugAdapterTracker: (debug) => this.track(debug),
    }),
    vscode.debug.onDidTerminateDebugSession((debug) => this.forget(debug)),
    vscode.debug.onDidChangeActiveDebugSession(() => this.changes.fire()),
    vscode.debug.onDidChangeActiveStackItem(() => this.changes.fire()),
  );

  /** The active one; while a host debugger beside it is active, the latest. */
  get current(): Session | undefined {
    return this.all.get(vscode.debug.activeDebugSession?.id ?? '') ?? [...this.all.values()].at(-1);
  }

  /** The frame that is selected in the Call Stack, if it is of the current session. */
  get frameId(): number | undefined {
    const item = vscode.debug.activeStackItem;
    return item && 'frameId' in item && item.session.id === this.current?.debug.id ? item.frameId : undefined;
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private forget(debug: vscode.DebugSession): void {
    if (this.all.delete(debug.id)) this.changes.fire();
  }

  private track(debug: vscode.DebugSession): vscode.DebugAdapterTracker {
    const session: Session = { debug, isStopped: false, focus: {} };
    this.all.set(debug.id, session);
    this.changes.fire();
    return {
      onDidSendMessage: (message: DebugProtocol.Event | DebugProtocol.Response) => {
        if (apply(session, message)) this.changes.fire();
      },
      onWillStopSession: () => this.forget(debug),
    };
  }
}
