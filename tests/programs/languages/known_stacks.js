// Reaches spin() in many ways, and prints each way as V8's own stack traces have it.
// Arguments choose cases. With few ROUNDS, most of the time goes to the calls.
'use strict';
const fs = require('fs');
const url = require('url');
const vm = require('vm');
const threads = require('worker_threads');

let telling = null, rounds = Number(process.env.ROUNDS ?? 300);

function tell() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites;
  const callers = new Error().stack.slice(2).filter((site) => site.getLineNumber() && !site.isAsync());
  const file = (name) => name?.startsWith('file:') ? url.fileURLToPath(name) : name;
  fs.writeSync(1, JSON.stringify([telling, callers.map((site) => [
    site.getFunctionName() || '(anonymous)',
    file(site.getScriptNameOrSourceURL()) || '<anonymous>',
    site.getLineNumber()])]) + '\n');
  telling = null;
}

function spin() {
  if (telling) tell();
  let x = 1;
  for (let i = 0; i < rounds; i++) x = (x * 31 + i) | 0;
  return x;
}

class Item {
  get price() {
    return spin();
  }
}

class Cart {
  constructor() {
    this.sum = this.#total();
  }
  #total() {
    return new Item().price;
  }
  static open() {
    return new Cart().sum;
  }
}

function* coins() {
  yield spin();
}

const shop = {};
shop.checkout = function () {
  return (() => spin())();
};

function größe() {
  return 名前𝒳();
}

function 名前𝒳() {
  return spin();
}

function needy(a, b, c, d, e, f, g, h) {
  return spin() + (h ?? 0);
}

const json = { toJSON() { return spin(); } };
const bound = needy.bind(null, 1);
const proxy = new Proxy(bound, {});
const evaluated = (0, eval)('(function evaluated(next) {\n\nreturn next(); })');
const labelled = (0, eval)('(function labelled(next) {\nreturn next(); })\n//# sourceURL=made-up.js');
// Its source is a slice of a concatenation, with every kind of line end. So is its name.
const long = ['padding'.repeat(9), '//é名\r\n//\u2028//\r//\n', '(function embedded(next) { return next(); })'];
const embedded = vm.runInThisContext((long[0] + long[1] + long[2]).slice(long[0].length),
  { filename: long[0].slice(20) + '/of a page.html', lineOffset: 100 });

const cases = {
  methods: () => Cart.open(),
  generators() {
    for (const coin of coins()) return coin;
  },
  inferred: () => shop.checkout(),
  unicode: () => größe(),
  callback: () => [1].map(function each() {
    return spin();
  }),
  native: () => JSON.stringify(json),
  adapted: () => proxy(...[2]),
  evals: () => evaluated(() => labelled(() => embedded(spin))),
};

function isSpent(since) {
  return process.cpuUsage(since).user > 80000;
}

function repeat(name, body) {
  telling = name;
  for (const since = process.cpuUsage(); !isSpent(since);) {
    for (let i = 0; i < 300; i++) body();
  }
}

async function resumed() {
  await null;
  repeat('asynchronous', spin);
}

async function main(names) {
  for (const name of names) {
    if (name === 'asynchronous') {
      await resumed();
    } else if (name === 'modules') {
      fs.writeFileSync('a módule.mjs', 'export function imported(next) {\n  return next();\n}');
      const { imported } = await import(url.pathToFileURL('a módule.mjs'));
      repeat(name, () => imported(spin));
    } else if (name === 'workers') {
      await new Promise((done) => new threads.Worker(__filename).once('message', done));
    } else {
      repeat(name, cases[name]);
    }
  }
  process.exit();
}

function work() {
  repeat('workers', spin);
  threads.parentPort.on('message', () => {}).postMessage('done');
}

if (threads.isMainThread) main(process.argv.slice(2));
else setImmediate(work);
