// What a reader does with a report, and must then see. tests/query/test_report.c simulates what each one needs.
// Usage: node scenarios.js SCENARIO REPORT.html [FILE.json of a query on the same selection]
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const {visit} = require('./chromium');

const [scenario, file, queryFile] = process.argv.slice(2);
const query = queryFile && JSON.parse(fs.readFileSync(queryFile, 'utf8'));
const samplesIn = text => Number(/([\d,]+) samples?/.exec(text)[1].replaceAll(',', ''));
const sum = (rows, key) => rows.reduce((total, row) => total + row[key], 0);
const flameTotal = page => page.text('#flame [role=status]');
const frames = page => page.text('#flame .frames button');

async function selectPart(page, from, to) {
    const {x, width, bottom} = await page.find('#lanes');
    await page.drag(x + width * from, x + width * to, bottom - 20);
}

const scenarios = {
    /** Of top --by thread,line. */
    async totals(page) {
        assert.equal(samplesIn(await flameTotal(page)), sum(query.rows, 'samples'));
        const [hottest] = query.rows, share = `${(100 * hottest.share).toFixed(1)}%`;
        const thread =
            (await page.texts('summary')).find(text => text.startsWith(`thread ${hottest.tid} ${hottest.comm} `));
        assert.equal(samplesIn(thread),
            sum(query.rows.filter(row => row.tid === hottest.tid && row.comm === hottest.comm), 'samples'));
        assert.ok((await page.texts('#line-groups tr'))
                      .some(row => row.startsWith(share) && row.includes(`.c:${hottest.line}`)));
        assert.match(
            await page.text('#findings'), /hottest functions are burn_seventy \(70\.0%\) and burn_thirty \(30\.0%\)/);
    },

    /** Of split in the phase "early", and then of mangled. */
    async range(page) {
        const all = samplesIn(await flameTotal(page)),
              picture = () => page.run(() => document.getElementById('lanes').toDataURL());
        const before = await picture();
        await selectPart(page, 0.1, 0.25);
        assert.notEqual(await picture(), before);
        for (const view of [await frames(page), await page.text('#line-groups')]) {
            assert.match(view, /burn_/);
            assert.doesNotMatch(view, /refine/);
        }
        const {x, y, width} = await page.find('#lanes');
        await page.hover(x + width / 2, y + 10);
        assert.match(await page.text('#timeline-detail'), /^early: /);
        await page.click('#whole');
        assert.equal(samplesIn(await flameTotal(page)), all);
        await selectPart(page, 0.85, 0.97);
        assert.match(await frames(page), /refine/);
        assert.doesNotMatch(await page.text('#line-groups'), /burn_/);
    },

    /** Of switcher, whose sleeper blocks in every round and whose spinners preempt each other. */
    async keys(page) {
        for (let tabs = 0; await page.run(() => document.activeElement.id) !== 'lanes'; tabs++) {
            assert.ok(tabs < 30, 'Tab does not reach the timeline');
            await page.press('Tab');
        }
        await page.press(...'++++++++');
        assert.match(await page.text('#range'), /^\d(\.\d+)? ms from/);
        const turns = [];
        for (let i = 0; i < 400 &&
             !(turns.some(it => /sleeper.*gave up/.test(it)) && turns.some(it => /spinner.*preempted/.test(it)));
             i++) {
            await page.type('n');
            turns.push(await page.text('#timeline-detail'));
        }
        assert.ok(turns.length < 400, turns.slice(0, 20).join('\n'));
        await page.press('0');
        assert.match(await page.text('#range'), /^All/);
        await page.run(() => document.querySelector('#flame .frames button').focus());
        await page.press('ArrowDown', 'Enter');
        assert.equal((await page.texts('#flame .frames .outer')).join(), 'all');
    },

    /** Of split. */
    async flame(page) {
        await page.click('#flame .frames button', 'burn_thirty');
        assert.doesNotMatch(await frames(page), /burn_seventy/);
        await page.click('#flame button', 'Zoom out');
        await page.click('#flame [type=search]');
        await page.press(...'THIRTY');
        assert.deepEqual(await page.texts('#flame .match'), ['burn_thirty']);
        assert.match(await flameTotal(page), /; 30\.0% matches/);
        await page.click('#flame label', 'Inverted');
        assert.deepEqual((await page.texts('#flame .frames button')).slice(0, 2), ['all', 'burn_until']);
    },

    /** Of waits on locks. */
    async blocked(page) {
        await page.click('#flame button', 'Blocked time');
        assert.match(await frames(page), /ledger_lock/);
        const milliseconds = async () => {
            const [, figure, unit] = /^([\d.]+) (m?s)/.exec(await flameTotal(page));
            return figure * (unit === 's' ? 1000 : 1);
        };
        const all = await milliseconds();
        assert.ok(Math.abs(all / (sum(query.rows, 'blocked_ns') / 1e6) - 1) < 0.01);
        await selectPart(page, 0.3, 0.5);
        assert.ok(await milliseconds() > 0.1 * all && await milliseconds() < 0.35 * all);
    },

    /** Of top --by line. */
    async source(page) {
        const own = query.rows.filter(row => row.samples && row.file === query.rows[0].file),
              {file: path, line} = own[1];
        const lines = fs.readFileSync(path, 'utf8').split('\n');
        await page.click('#line-groups button', `.c:${line}`);
        assert.equal(await page.text('#source-path'), `${path}:${line}`);
        assert.equal(
            await page.text('#source .current'), `${(100 * own[1].share).toFixed(1)}%${line}${lines[line - 1]}`);
        assert.ok(await page.run(() => {
            const [row, pane] =
                ['#source .current', '#source-text'].map(it => document.querySelector(it).getBoundingClientRect());
            return row.top >= pane.top && row.bottom <= pane.bottom;
        }));
        const spots = own.map(row => row.line).sort((a, b) => a - b);
        assert.equal((await page.texts('#source-strip button')).length, spots.length);
        await page.click('#next-spot');
        assert.equal(await page.text('#source-path'), `${path}:${spots[(spots.indexOf(line) + 1) % spots.length]}`);
        await page.click('#source-strip button:last-child');
        assert.equal(await page.text('#source-path'), `${path}:${spots.at(-1)}`);
    },

    async withoutSource(page) {
        await page.click('#line-groups button.link[title]');
        assert.match(await page.text('#source-note'), /left out/);
    },

    /** Of p_atomic, whose two threads each write 8 bytes. */
    async contention(page) {
        assert.match(await page.text('#findings'), /False sharing of/);
        const bytes = (await page.texts('.byte')).map(use => use || '.').join('');
        assert.deepEqual(
            bytes.match(/.{64}/g).sort(), ['........WWWWWWWW'.padEnd(64, '.'), 'WWWWWWWW'.padEnd(64, '.')]);
        assert.equal((await page.texts('.field')).length, 2);
        await selectPart(page, 0.3, 0.5);
        assert.match(await page.text('.cache-line'), /is in the range/);
        await page.click('.cache-line button.link');
        assert.match(await page.text('#source .current'), /atomic/);
    },

    async disturbed(page) {
        assert.match(await page.text('#findings'),
            /failedThe command exited with 3.disturbedThe run lost .* preempted on cpu\d+ by mangled/);
    },

    async names(page) {
        await page.click('#line-groups button.link[title]');
        const text = await page.text('body > header, main');
        for (const kind of ['run', 'fn', 'file'])
            assert.ok(
                text.includes(`${kind}</script><img src=x>"';\\x0a\\x1b[2J\ufffd`), `${kind} is not there as text`);
        assert.ok(text.includes('=<b>"\\x0a\\x1b\ufffd</b>'));
        assert.equal(await page.run(() => document.querySelectorAll('img').length), 0);
    },

    async empty(page) {
        assert.match(await page.text('main'), /The selection is empty.*nothing was recorded/s);
        assert.deepEqual(await page.texts('h2'), ['Findings', 'Data quality']);
    },

    /** Of compare on quarters, in which validate has become slower. */
    async comparison(page) {
        assert.ok((await page.text('#comparison-findings')).startsWith(query.verdict));
        assert.equal((await page.texts('#iterations .dot')).length,
            query.base.iterations.length + query.candidate.iterations.length);
        assert.match(await page.text('#iterations'), /\d ms/);
        assert.ok((await page.texts('#intervals .interval')).length >= 5);
        const change = (await page.texts('#difference .frames button')).find(text => text.startsWith('validate'));
        assert.ok(Math.abs(/\+([\d.]+) ms/.exec(change)[1] /
                          (query.rows.find(row => row.function === 'validate').delta_ns / 1e6) -
                      1) < 0.15);
        const candidate = samplesIn(await flameTotal(page));
        await page.click('#sides button', 'base');
        assert.ok(samplesIn(await flameTotal(page)) < candidate);
    },

    /** Of top on two hosts that answer, and one that does not. */
    async hosts(page) {
        assert.equal(samplesIn(await flameTotal(page)), sum(query.rows, 'samples'));
        assert.deepEqual((await page.texts('#line-groups > details > summary b')).map(text => /\((.*)\)/.exec(text)[1]),
            ['server', 'client']);
        assert.match(await page.text('#findings'), /is missing from this report/);
    },

    /** Of sched, on more switches than a report draws. */
    async coarse(page) {
        assert.match(await page.text('#quality'), /too many switches to draw each/);
        const drawn = await page.run(() => {
            const turns =
                new Recording(JSON.parse(byId('data').textContent).recordings[0]).lanes.flatMap(lane => lane.turns);
            return {switches: sum(turns, turn => turn.switches), running_ns: sum(turns, turn => turn.busy)};
        });
        assert.deepEqual(drawn, {switches: sum(query.rows, 'switches'), running_ns: sum(query.rows, 'running_ns')});
    },

    /** Of top, on more stacks than a report keeps. */
    async maze(page) {
        assert.match(await page.text('#quality'), /shown without callers/);
        assert.equal(samplesIn(await flameTotal(page)), query.quality.samples);
        assert.ok((await page.text('#findings')).includes(`centre (${(100 * query.rows[0].share).toFixed(1)}%)`));
    },

    async themes(page) {
        const paper = () => page.run(() => getComputedStyle(document.body).backgroundColor);
        const dark = await paper();
        await page.click('#theme');
        assert.equal(await paper(), 'rgb(255, 255, 255)');
        assert.notEqual(dark, await paper());
    },
};

visit(file, {scheme: scenario === 'themes' ? 'dark' : 'light'}, scenarios[scenario]).catch(error => {
    console.error(error);
    process.exitCode = 1;
});
