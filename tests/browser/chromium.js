// Drives a headless Chromium through chromedriver, with real mouse and key events.
'use strict';
const assert = require('node:assert/strict');
const {spawn} = require('node:child_process');
const fs = require('node:fs');
const {createInterface} = require('node:readline');
const {pathToFileURL} = require('node:url');

/** WebDriver's codes. */
const KEYS = {
    Tab: '\uE004',
    Enter: '\uE006',
    ArrowUp: '\uE013',
    ArrowRight: '\uE014',
    ArrowDown: '\uE015',
    PageDown: '\uE00F'
};

/** Sends a WebDriver command. An open dialog fails the next one. */
async function send(url, body, method = 'POST') {
    const response = await fetch(url, {method, body: JSON.stringify(body)});
    const {value} = await response.json();
    assert.ok(response.ok, value?.message);
    return value;
}

class Page {
    constructor(session) {
        this.call = (command, ...rest) => send(`${session}/${command}`, ...rest);
    }

    /** Runs a function in the page. */
    run(action, ...args) {
        return this.call('execute/sync', {script: `return (${action})(...arguments)`, args});
    }

    /** The page's own timers are shorter, and so run first. */
    settle() {
        return this.run(() => new Promise(resolve => setTimeout(() => requestAnimationFrame(resolve), 100)));
    }

    texts(selector) {
        return this.run(wanted => [...document.querySelectorAll(wanted)]
                                      .filter(it => it.checkVisibility())
                                      .map(it => it.textContent),
            selector);
    }

    async text(selector) {
        return (await this.texts(selector)).join('\n');
    }

    /** Scrolls to the first element that matches and holds some words, and gives its place. */
    find(selector, words = '') {
        return this.run((wanted, text) => {
            const element = [...document.querySelectorAll(wanted)].find(it => it.textContent.includes(text));
            element.scrollIntoView({block: 'center'});
            return element.getBoundingClientRect().toJSON();
        }, selector, words);
    }

    act(type, actions) {
        return this.call('actions', {actions: [{type, id: type, actions}]});
    }

    hover(x, y) {
        return this.act('pointer', [{type: 'pointerMove', x, y}]);
    }

    async drag(from, to, y) {
        const move = x => ({type: 'pointerMove', x, y});
        await this.act(
            'pointer', [move(from), {type: 'pointerDown', button: 0}, move(to), {type: 'pointerUp', button: 0}]);
        await this.settle();
    }

    async click(selector, words) {
        const {x, y, width, height} = await this.find(selector, words);
        await this.drag(x + width / 2, x + width / 2, y + height / 2);
    }

    type(...keys) {
        return this.act(
            'key', keys.flatMap(key => ['keyDown', 'keyUp'].map(type => ({type, value: KEYS[key] ?? key}))));
    }

    async press(...keys) {
        await this.type(...keys);
        await this.settle();
    }

    /** "back", "forward" or "refresh". */
    async go(where) {
        await this.call(where, {});
        await this.settle();
    }

    /** Whether all of an element is in the window, with nothing over it. */
    isInView(selector) {
        return this.run(wanted => {
            const element = document.querySelector(wanted),
                  {left, top, bottom, width} = element.getBoundingClientRect();
            return [top + 2, bottom - 2].every(
                y => element.contains(document.elementFromPoint(left + Math.min(width / 2, 5), y)));
        }, selector);
    }

    /** The texts whose contrast with their background is under 4.5:1, by WCAG's formula. */
    faintTexts() {
        return this.run(() => {
            const context = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
            const luminance = colours => {
                for (const colour of colours) {
                    context.fillStyle = colour;
                    context.fillRect(0, 0, 1, 1);
                }
                const [r, g, b] = [
                    ...context.getImageData(0, 0, 1, 1).data
                ].map(it => it / 255).map(it => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4);
                return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
            };
            const isFaint = (text, backgrounds) =>
                Math.abs(Math.log(luminance([text]) / luminance(backgrounds))) < Math.log(4.5);
            const root = getComputedStyle(document.body);
            const faint = [...document.body.querySelectorAll('*')].filter(element => {
                if (!element.checkVisibility() ||
                    ![...element.childNodes].some(it => it.nodeType === 3 && it.data.trim()))
                    return false;
                const styles = [];
                for (let at = element; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
                return styles.some(it => it.opacity < 1) ||
                    isFaint(styles.at(-1).color, styles.map(it => it.backgroundColor));
            });
            const tasks = Array.from({length: 9}, (_, i) => root.getPropertyValue(`--task-${i}`));
            faint.push(...[...document.querySelectorAll('[placeholder]')].filter(
                box => isFaint(getComputedStyle(box, '::placeholder').color, [getComputedStyle(box).backgroundColor])));
            return [
                ...faint.map(it => it.outerHTML.slice(0, 150)), ...tasks.filter(colour => isFaint('#000', [colour]))
            ];
        });
    }

    /** From the top of the page to the end of an element. */
    async screenshot(file, selector = 'footer') {
        const bottom =
            await this.run(wanted => document.querySelector(wanted).getBoundingClientRect().bottom, selector);
        await this.call('window/rect', {width: 1280, height: Math.ceil(bottom) + 10});
        await this.settle();
        fs.writeFileSync(file, await this.call('screenshot', undefined, 'GET'), 'base64');
    }

    /** Whatever the page has thrown, logged or asked of the network. */
    async complaints(url) {
        const requests = (await this.call('se/log', {type: 'performance'}))
                             .map(entry => JSON.parse(entry.message).message)
                             .filter(({method}) => method === 'Network.requestWillBeSent')
                             .map(({params}) => params.request.url);
        return [
            ...await this.call('se/log', {type: 'browser'}),
            ...requests.filter(it => it.split('#')[0] !== url && it !== 'data:,')
        ];
    }
}

/** Opens a page, acts on it, and fails if the page complained. chromedriver listens on loopback only. */
async function visit(file, {scheme = 'light', isChecked = true}, act) {
    const driver = spawn('chromedriver', ['--port=0'], {stdio: ['ignore', 'pipe', 'inherit']});
    let port, session;
    try {
        for await (const line of createInterface(driver.stdout))
            if ((port = /successfully on port (\d+)/.exec(line)?.[1])) break;
        const args = [
            '--headless', '--disable-gpu', '--disable-quic', '--disable-component-update', '--hide-scrollbars',
            '--remote-debugging-pipe', '--window-size=1280,720',
            `--blink-settings=preferredColorScheme=${scheme === 'dark' ? 0 : 1}`,
            ...process.getuid() === 0 ? ['--no-sandbox'] : []
        ];
        const alwaysMatch = {
            'goog:chromeOptions': {binary: process.env.CHROMIUM, args},
            'goog:loggingPrefs': {browser: 'ALL', performance: 'ALL'}
        };
        const {sessionId} = await send(`http://127.0.0.1:${port}/session`, {capabilities: {alwaysMatch}});
        const page = new Page(session = `http://127.0.0.1:${port}/session/${sessionId}`),
              url = pathToFileURL(file).href;
        await page.call('url', {url});
        await page.settle();
        await act(page);
        if (isChecked) assert.deepEqual(await page.complaints(url), []);
    } finally {
        if (session) await send(session, undefined, 'DELETE');
        driver.kill();
    }
}

module.exports = {visit};
