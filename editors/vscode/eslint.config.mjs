import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

const extension = {
  files: ['{src,view,test}/**/*.ts'],
  extends: [js.configs.recommended, typescript.configs.strictTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    eqeqeq: 'error',
    '@typescript-eslint/explicit-module-boundary-types': 'error',
    '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
    '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    '@typescript-eslint/no-floating-promises': [
      'error',
      { allowForKnownSafeCalls: [{ from: 'package', package: 'node:test', name: 'test' }] },
    ],
  },
};

const browserNames = `addEventListener document fetch history location performance sessionStorage setInterval
  setTimeout URLSearchParams`.split(/\s+/);
const monitorPage = {
  files: ['page.js'],
  extends: [js.configs.recommended],
  languageOptions: { globals: Object.fromEntries(browserNames.map((name) => [name, 'readonly'])) },
  rules: { eqeqeq: 'error' },
};

export default defineConfig(extension, monitorPage);
