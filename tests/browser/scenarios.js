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

async function faintInBothThemes(page) {
    const light = await page.faintTexts();
    await page.click('#theme');
    return [...light, ...await page.faintTexts()];
}

const percent = share => `${(100 * share).toFixed(1)}%`;

const scenarios = {
    /** Of top --by thread,line. */
    async totals(page) {
        assert.equal(samplesIn(await flameTotal(page)), sum(query.rows, 'samples'));
        await page.click('#lines label', 'By thread');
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
        assert.match(await page.text('#wait-rows'), /takelocks\.c:\d+ledger_lock.*holder\[\d+\] 100%/);
        assert.equal(await page.run(() => [...document.querySelectorAll('#flame .frames button')]
                                              .find(it => it.textContent === 'futex_wait')
                                              .style.background),
            'var(--kernel)');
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
        await page.click('#line-groups .place', `.c:${line}`);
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
        await page.click('.cache-line .place');
        assert.deepEqual(await faintInBothThemes(page), []);
        assert.match(await page.text('#source .current'), /atomic/);
    },

    async disturbed(page) {
        assert.match(await page.text('#findings'),
            /failedThe command exited with 3.preempted.* that mangled.*disturbedThe run lost .* preempted on cpu\d+ by mangled/);
        assert.match(await page.text('#legend'), /mangled \(outside\)/);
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
        assert.equal(/\+([\d.]+) ms/.exec(change)[1],
            (query.rows.find(row => row.function === 'validate').delta_ns / 1e6).toFixed(1));
        assert.deepEqual(await faintInBothThemes(page), []);
        await page.click('#intervals .place');
        assert.match(await page.text('#source-path'), /quarters\.c:\d+/);
        assert.deepEqual(await page.texts('#sides [aria-pressed=true]'), ['base']);
        await page.click('#intervals .place:last-child');
        assert.deepEqual(await page.texts('#sides [aria-pressed=true]'), ['candidate']);
        const extent = await page.run(() => extentOf([
            {value: 0.05, low: 0.04, high: 0.06, tone: 'worse'}, {value: -0.5, low: -4.08, high: 3.08, tone: ''}
        ]));
        assert.ok(extent > 0.06 && extent < 0.1);
        const candidate = samplesIn(await flameTotal(page));
        const detail = await page.text('#flame .detail');
        await page.click('#sides button', 'base');
        await page.go('refresh');
        assert.ok(samplesIn(await flameTotal(page)) < candidate);
        assert.notEqual(await page.text('#flame .detail'), detail);
    },

    /** Of compare on two copies of a program, whose time is in a template of the C++ library. */
    async renamed(page) {
        const frames = (await page.texts('#difference .frames button'))
                           .filter(text => /fill_n.* [+−][1-9][\d.]+ ms$/.test(text));
        assert.equal(frames.length, 1);
        assert.equal(/\+([\d.]+) ms/.exec(frames[0])[1], (query.rows[0].delta_ns / 1e6).toFixed(1));
        await page.click('#line-groups td.name button');
        assert.equal(await page.text('#function .full-name'), query.rows[0].function);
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

    /** Of top, on the engine with 400 methods. */
    async functions(page) {
        const names = await page.texts('#function-rows td.name'), cells = await page.texts('#function-rows tr');
        assert.equal(new Set(names).size, names.length);
        assert.deepEqual(names.filter(name => name.length > 46 || !/match_\d+_\d+/.test(name)), []);
        assert.ok(
            names.some(name => name.includes('Buy')) && names.some(name => name.includes('Sell')), names.join('\n'));
        query.rows.slice(0, 5).forEach(
            (row, i) => assert.ok(cells[i + 1].startsWith(percent(row.share)), cells[i + 1]));
        assert.equal(await page.text('#function .full-name'), query.rows[0].function);
        assert.ok(
            await page.run(() => [...document.querySelectorAll(
                                      '#function-rows .place span:last-child, #line-groups .place span:last-child')]
                                     .every(it => it.getBoundingClientRect().right <=
                                             it.closest('td').getBoundingClientRect().right)),
            'a line number is cut');
        assert.ok(await page.run(() => document.documentElement.scrollWidth <= innerWidth));
        const lines = await page.texts('#line-groups .place');
        assert.equal(new Set(lines).size, lines.length);

        const shortened = {
            'encoder_listencode_obj.isra.0': 'encoder_listencode_obj.isra.0',
            '[unnamed code in cc1plus]': '[unnamed code in cc1plus]',
            'libstdc++.so.6.0.30+0xa1b2c3': 'libstdc++.so.6.0.30+0xa1b2c3',
            'codec.Writer.ser.<locals>.<listcomp>': 'ser.<locals>.<listcomp>',
            '<alloc::vec::Vec<T> as core::ops::Drop>::drop': '<Vec<T> as Drop>::drop',
        };
        assert.deepEqual(await page.run(names => names.map(name => shortName(name, 24)), Object.keys(shortened)),
            Object.values(shortened));
        await page.run(() => document.querySelectorAll('#function-rows td.name button')[1].focus());
        await page.press('ArrowRight');
        assert.equal(await page.text('#function:focus .full-name'), query.rows[1].function);

        await page.click('#function-rows th button', 'Total');
        assert.match((await page.texts('#function-rows tr'))[1], /100\.0%.*main/);
        await page.click('#function-rows td.name button', 'main');
        await page.click('#function .callees button');
        assert.deepEqual(await page.texts('#function .callers td.name'), ['main']);
        await page.click('#function .place');
        assert.match(await page.text('#source .current'), /long match_0_\d/);
        await page.click('#function button', 'flame graph');
        assert.ok(await page.isInView('#flame .current'));
        assert.deepEqual(await faintInBothThemes(page), []);
    },

    /** Of the engine, most of whose methods are too small to draw. */
    async search(page) {
        assert.ok((await page.texts('#flame .block')).length > 0);
        await page.click('#flame [type=search]');
        await page.press(...'match_9_19');
        assert.match(await page.text('#flame .matches'), /^2 functions/);
        assert.ok((await page.texts('#flame .holds')).length > 0);
        const seen = new Set();
        for (const position of [1, 2, 1]) {
            await page.press('Enter');
            assert.ok((await page.text('#flame .matches')).startsWith(`${position} of 2`));
            assert.ok(await page.isInView('#flame .current') && await page.isInView('#flame .frame-detail'));
            seen.add(await page.text('#flame .full-name'));
        }
        assert.equal(seen.size, 2);
        await page.click('#flame button', 'Zoom out');
        await page.click('#flame .block');
        assert.ok((await page.texts('#flame .frames button:not(.outer)')).length > 20);

        await page.click('#flame button', 'Zoom out');
        await page.run(() => scrollTo(0, 0));
        await page.press(...Array(38).fill('ArrowDown'), 'ArrowRight');
        assert.ok(await page.run(() => document.activeElement.offsetTop) >= 38 * 20);
        assert.ok(await page.isInView('#flame .frames :focus') && await page.isInView('#flame .frame-detail'));
        assert.equal(await page.run(() => document.activeElement.tabIndex), 0);
        const detail = await page.text('#flame .frame-detail'), {x, y} = await page.find('#flame .frames :focus');
        await page.hover(x + 2, y - 30);
        assert.notEqual(await page.text('#flame .frame-detail'), detail);
        await page.hover(1, 1);
        assert.equal(await page.text('#flame .frame-detail'), detail);

        await page.press('Enter');
        assert.match(await page.run(() => location.hash), /at=profile/);
    },

    /** Of split. Prints the flags of its range. */
    async address(page) {
        const state = async () => [await page.text('#range'), await flameTotal(page), await frames(page),
            await page.text('#line-groups'),
            await page.run(() => [...document.querySelectorAll('input')].map(it => `${it.checked} ${it.value}`))];
        const states = [await state()];
        const steps = [
            () => selectPart(page, 0.3, 0.6), () => page.click('#flame .frames button', 'burn_thirty'),
            () => page.click('#flame label', 'Inverted'), () => page.click('#lines label', 'By thread'),
            () => page.click('#flame [type=search]').then(() => page.press('b'))
        ];
        for (const step of steps) {
            await step();
            states.push(await state());
            assert.notDeepEqual(states.at(-1), states.at(-2));
        }
        assert.match(await page.text('#range-times'), /^20\d\d-\d\d-\d\d [\d:.]+ to [\d:.]+ UTC/);
        console.log(`samples ${samplesIn(await flameTotal(page))} flags ${
            await page.run(() => document.getElementById('range-flags').value)}`);
        await page.go('refresh');
        assert.deepEqual(await state(), states.pop());
        while (states.length) {
            await page.go('back');
            assert.deepEqual(await state(), states.pop());
        }
    },

    /** Of five waits for a lock that fill the run. */
    async fewWaits(page) {
        assert.match(await page.text('#findings'), /take on ledger_lock: 9\d\d ms in 5 waits/);
        await page.click('#wait-rows .long-wait button');
        assert.match(await page.text('#range'), /^2\d\d ms from/);
        assert.ok(await page.isInView('#axis'));
    },

    /** Of the last of 12 runs, since the 9th of which validate is slower. */
    async trend(page) {
        assert.match(await page.text('#trend'), /number 12 of 12.*began with run 9 \(c9\).*mostly in validate/);
        assert.equal((await page.texts('#trend .chart:first-of-type .dot')).length, 12);
    },

    /** Of explain, on a run with a slow third iteration. */
    async findings(page) {
        assert.ok((await page.text('#findings')).includes(query.findings[0].text));
        await page.click('#findings button', 'Show this time');
        assert.match(await page.text('#range'), /^300 ms from/);
        assert.match((await page.texts('#function-rows tr'))[1], /validate/);
        const notes = /(\d+) notes? on/.exec(await page.text('#findings'))?.[1] ?? 0;
        assert.equal((await page.texts('#quality li')).filter(text => text.startsWith('Note')).length, Number(notes));
    },

    /** Of top, on rollups in which encode is an anomaly. */
    async rollups(page) {
        assert.equal(samplesIn(await flameTotal(page)), query.quality.samples);
        assert.match(await page.text('#findings'), /anomalynew function: quarters: encode took/);
        await page.click('#findings button', 'Show this time');
        assert.match(await frames(page), /encode/);
        assert.ok(samplesIn(await flameTotal(page)) < query.quality.samples / 10);
        await page.run(() => document.getElementById('lanes').focus());
        await page.press('ArrowUp', 'ArrowUp', 'n');
        assert.match(await page.text('#timeline-detail'), /^anomalies: new function/);
        await page.click('#whole');
        const {x, y, width} = await page.find('#lanes');
        await page.hover(x + width / 4, y + 60);
        assert.match(await page.text('#timeline-detail'), /^all CPUs: \d+\.\d% busy, quarters/);
    },

    /** Of sched --by cpu, on a large host. */
    async cores(page) {
        await page.run(() => document.getElementById('lanes').focus());
        await page.press(...Array(Math.ceil(query.rows.length / 16)).fill('PageDown'), 'n');
        assert.match(await page.text('#timeline-detail'), new RegExp(`^cpu${query.rows.length - 1}: .* from \\+`));
        assert.ok(await page.isInView('#timeline-detail') && await page.isInView('#axis'));
        const inked = await page.run(() => {
            const lanes = document.getElementById('lanes');
            return lanes.getContext('2d')
                .getImageData(0, lanes.height - 20, 60, 20)
                .data.filter((it, i) => i % 4 === 3 && it > 128)
                .length;
        });
        assert.ok(inked > 30, 'the last CPU has no label');
        assert.ok(await page.run(() => document.getElementById('lanes').clientHeight) >= 20 * query.rows.length);
    },

    /** Of a JVM that collects. */
    async jvm(page) {
        await page.click('#functions [type=search]');
        await page.press(...'Stops.');
        assert.match(await page.text('#function-rows'), /Stops\.collectStops\.java:\d+/);
        await page.run(() => document.getElementById('lanes').focus());
        await page.press('ArrowUp', 'ArrowUp', 'ArrowUp', 'n');
        assert.match(await page.text('#timeline-detail'), /^pauses: (collection|safepoint)/);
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
