// Programs that are hard to read from outside. The argument chooses one.
'use strict';

function burn(rounds) {
  let x = 1;
  for (let i = 0; i < rounds; i++) x = (x * 31 + i) | 0;
  return x;
}

function until(milliseconds, body) {
  const since = process.cpuUsage();
  for (let round = 0; process.cpuUsage(since).user < 1000 * milliseconds; round++) body(round);
}

function light() { return burn(20000); }
function heavy() { return burn(60000); }

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : burn(3e6);
}

// (module (import "m" "f" (func)) (func (export "run") (param i32)
//   (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))) (call 0)))
const WASM = '0061736d0100000001080260000060017f00020701016d0166000003020101' +
  '0707010372756e00010a120110000340200041016b22000d000b10000b';

const programs = {
  shares() {
    until(process.argv[3] ?? 700, () => light() + heavy());
  },

  // Functions die and new ones take their addresses. Only by_K calls those whose number is K mod 7.
  churn() {
    const callers = Array.from({ length: 7 }, (_, k) =>
      (0, eval)(`(function by_${k}(f, n) { let x = 0; while (n--) x += f(); return x; })`));
    until(1000, (round) => {
      const number = 100000 + round;
      const made = (0, eval)(`(function made_${number}() {
        let list = []; for (let i = 0; i < 40; i++) list.push(() => i); return list.length; })`);
      callers[number % 7](made, [30, 300, 3000][round % 3]);
      if (round % 4 === 0) gc({ type: 'major', execution: 'sync', flavor: 'last-resort' });
    });
  },

  // Each closure is young, and soon its place is that of one of the other kind.
  closures() {
    const left = () => function of_left() { return new Array(200).fill(0).length; };
    const right = () => function of_right() { return new Array(200).fill(0).length; };
    function by_left() { for (let i = 0; i < 997; i++) left()(); }
    function by_right() { for (let i = 0; i < 1009; i++) right()(); }
    until(500, () => { by_left(); by_right(); });
  },

  deep() {
    until(200, () => descend(1500));
  },

  regexp() {
    const text = 'ab'.repeat(20000);
    until(200, function search() { return /^(?:a|b)*c/.test(text); });
  },

  wasm() {
    const imports = { m: { f: function imported() { burn(1e5); } } };
    const { run } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(WASM, 'hex')), imports).exports;
    until(300, function enter() { run(4e5); });
  },

  dozing() {
    function doze() {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
    }
    for (let i = 0; i < 20; i++) doze();
  },
};

programs[process.argv[2]]();
