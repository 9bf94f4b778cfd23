// For --require. It waits for a line of input before the program starts and before it ends, so
// that the recorder keeps up with it however slow the machine is.
'use strict';
const fs = require('fs');

function pause(word) {
  fs.writeSync(1, `${word}\n`);
  fs.readSync(0, Buffer.alloc(1));
}

if (require('worker_threads').isMainThread) {
  process.on('exit', () => pause('done'));
  pause('ready');
  // The first samples make the recorder read node's symbols.
  for (const since = process.cpuUsage(); process.cpuUsage(since).user < 30000;);
  pause('warm');
}
