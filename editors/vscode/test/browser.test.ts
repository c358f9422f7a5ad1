// The packaged extension in code-server. tests/e2e/test_extension.py starts the server and the programs.
// With WARPSIGHT_PICTURES naming a folder, it leaves pictures there.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium, type FrameLocator, type Locator, type Page } from 'playwright-core';

function given(name: string): string {
  const value = process.env[name];
  assert.ok(value, `${name} is not set`);
  return value;
}

const kPatience = 120_000;

class Workbench {
  constructor(readonly page: Page) {}

  /** The palette closes whenever the editor takes the focus, as it does at a stop, and is then opened again. */
  async runCommand(title: string, triesLeft = 10): Promise<void> {
    await this.page.keyboard.press('F1');
    try {
      await this.page.locator('.quick-input-box input').fill(`>${title}`, { timeout: 3000 });
      await this.choice(title).and(this.page.locator('.focused')).waitFor({ timeout: 3000 });
    } catch (error) {
      if (triesLeft === 0) throw error;
      return this.runCommand(title, triesLeft - 1);
    }
    await this.page.keyboard.press('Enter');
  }

  async waitForStop(): Promise<void> {
    await this.status('CUDA: block').waitFor();
    await this.page.locator('.debug-top-stack-frame-line').first().waitFor();
    await this.page.locator('.debug-variables .monaco-list-row').first().waitFor();
  }

  choice(text: string): Locator {
    return this.page.locator('.quick-input-list .monaco-list-row', { hasText: text });
  }

  status(text: string): Locator {
    return this.page.locator('.statusbar-item', { hasText: text });
  }

  notification(text: string): Locator {
    return this.page.locator('.notification-list-item', { hasText: text });
  }

  variable(name: string, value: string): Locator {
    return this.page.locator(`.debug-variables .monaco-list-row[aria-label^="${name}, value ${value}"]`);
  }

  async openDump(name: string): Promise<void> {
    await this.runCommand('CUDA: Open a Dump');
    await this.choice(name).click();
    await this.waitForStop();
  }

  async disconnect(): Promise<void> {
    await this.runCommand('Debug: Disconnect');
    await this.status('CUDA:').waitFor({ state: 'hidden' });
  }

  /** The frames are outside their panes, in no fixed order. */
  async view(kind: string): Promise<FrameLocator> {
    for (const deadline = Date.now() + kPatience; Date.now() < deadline; ) {
      for (const frame of await this.page.locator('iframe.webview').all()) {
        const name = await frame.getAttribute('name');
        const inner = this.page.frameLocator(`iframe[name="${name ?? ''}"]`).frameLocator('#active-frame');
        if (await inner.locator(`body[data-kind=${kind}] header`).isVisible()) return inner;
      }
      await this.page.waitForTimeout(100);
    }
    throw new Error(`the view ${kind} did not appear`);
  }

  async photograph(name: string): Promise<void> {
    const folder = process.env.WARPSIGHT_PICTURES;
    if (folder) await this.page.screenshot({ path: `${folder}/${name}.png` });
  }
}

async function enter(view: FrameLocator, label: string, text: string): Promise<void> {
  await view.getByLabel(label).fill(text);
  await view.getByLabel(label).press('Enter');
}

async function answerAHold(bench: Workbench): Promise<void> {
  const notice = bench.notification(`Process ${given('HELD')} is held`);
  await notice.getByRole('button', { name: 'Show report' }).click();
  await bench.page.locator('.view-line', { hasText: 'bad_load' }).first().waitFor();
  await bench.photograph('held');
  await notice.getByRole('button', { name: 'Release' }).click();
  await bench.notification(`Process ${given('HELD')} on gpu is held`).waitFor();
  await bench.runCommand('Notifications: Clear All Notifications');
}

// The paired machine is this one, so each process is listed twice.
async function pickAProcess(bench: Workbench, machine: 'here' | 'there'): Promise<void> {
  await bench.runCommand('CUDA: Attach to a Process');
  assert.match(await bench.choice(`${given('UNPREPARED')} not-attachable`).nth(1).innerText(), /without the agent/);
  await bench.choice(`${given('HELD')} held`).first().waitFor({ state: 'hidden' });
  await bench.photograph('picker');
  await bench.choice(`${given('ATTACHABLE')} attachable`).nth(machine === 'here' ? 0 : 1).click();
  await bench.waitForStop();
  await bench.page.locator('.debug-call-stack .stack-frame', { hasText: 'three_callers' }).first().waitFor();
  await bench.runCommand('Debug: Continue');
  await bench.status('CUDA: running').waitFor();
  await bench.disconnect();
}

async function readAVariableOfALane(bench: Workbench): Promise<void> {
  await bench.openDump('values.core.gz');
  await bench.runCommand('CUDA: Show the Warps');
  await (await bench.view('warps')).getByTitle('Lane 5:').first().click();
  await bench.status('CUDA: block (0,0,0) thread (5,0,0)').waitFor();
  await (await bench.view('lanes')).locator('tr.focus', { hasText: '(5,0,0)' }).waitFor();
  await bench.page.locator('.debug-call-stack .stack-frame', { hasText: 'values' }).first().click();
  await bench.variable('quad', '{x = 5,').waitFor();
  const watch = await bench.view('watch');
  await enter(watch, 'Expressions', 'small, particle.id');
  await watch.locator('tr.focus', { hasText: /-15.*105/ }).waitFor();
  // The closing of the fault's banner has scrolled the source.
  await bench.runCommand('Debug: Navigate to Bottom of Call Stack');
  await bench.page.locator('.view-line', { hasText: '@values' }).waitFor();
  await bench.photograph('values');
  await bench.disconnect();
}

async function filterTheWarps(bench: Workbench): Promise<void> {
  await bench.openDump('stuck.core.gz');
  await bench.runCommand('CUDA: Show the Warps');
  const warps = await bench.view('warps');
  await enter(warps, 'Filter', 'block 3,0,0');
  await warps.getByText('4 rows', { exact: true }).waitFor();
  await warps.locator('tr', { hasText: '(32,0,0)' }).getByTitle('Lane 9:').click();
  await bench.status('CUDA: block (3,0,0) thread (41,0,0)').waitFor();
  await enter(warps, 'Filter', 'colour 3');
  await warps.getByText('not a column').waitFor();
  const watch = await bench.view('watch');
  await enter(watch, 'Expressions', '1<b>2');
  await watch.locator('th', { hasText: '1<b>2' }).waitFor();
  await bench.page.getByRole('tab', { name: 'CUDA Info' }).click();
  await (await bench.view('info')).locator('td', { hasText: 'sum_tiles' }).first().waitFor();
  await bench.photograph('info');
  await bench.disconnect();
}

test('the extension, with no launch file and no settings of its own', async (context) => {
  const browser = await chromium.launch({ executablePath: given('CHROMIUM'), args: ['--no-proxy-server'] });
  context.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1500, height: 900 } });
  // The editor shares its cores with other tests.
  page.setDefaultTimeout(kPatience);
  await page.goto(`${given('ADDRESS')}?folder=${encodeURIComponent(given('WORKSPACE'))}`);
  await page.locator('input[type=password]').fill(given('PASSWORD'));
  await page.keyboard.press('Enter');
  const bench = new Workbench(page);
  try {
    await answerAHold(bench);
    await pickAProcess(bench, 'here');
    await pickAProcess(bench, 'there');
    await readAVariableOfALane(bench);
    await filterTheWarps(bench);
  } finally {
    await bench.photograph('last');
  }
});
