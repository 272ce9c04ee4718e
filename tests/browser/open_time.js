// Usage: node open_time.js ROUNDS REPORT.html... Prints a line for each round, with the ms until each report is drawn.
'use strict';
const {pathToFileURL} = require('node:url');
const [rounds, ...files] = process.argv.slice(2);

require('./chromium').visit(files[0], {isChecked: false}, async page => {
    for (let round = 0; round < rounds; round++) {
        const times = [];
        for (const file of files) {
            await page.call('url', {url: pathToFileURL(file).href});
            times.push(await page.run(() => new Promise(resolve => requestAnimationFrame(
                                                            () => setTimeout(() => resolve(performance.now()))))));
        }
        console.log(times.join(' '));
    }
});
