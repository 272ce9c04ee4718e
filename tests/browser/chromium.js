// Drives a headless Chromium over its DevTools pipe, with real mouse and key events.
'use strict';
const {spawn} = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const {pathToFileURL} = require('node:url');

class Browser {
    constructor() {
        this.profile = fs.mkdtempSync(path.join(os.tmpdir(), 'ringside-chromium-'));
        this.process = spawn(process.env.CHROMIUM ?? 'chromium',
            [
                '--headless',
                '--disable-gpu',
                '--disable-quic',
                '--no-first-run',
                '--disable-background-networking',
                '--disable-component-update',
                '--disable-sync',
                '--hide-scrollbars',
                '--remote-debugging-pipe',
                `--user-data-dir=${this.profile}`,
                ...process.getuid() === 0 ? ['--no-sandbox'] : [],
                'about:blank',
            ],
            {stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe']});
        this.ended = new Promise(resolve => this.process.on('exit', resolve));
        this.waiting = new Map();
        this.calls = 0;
        /** Whatever the page throws, logs, asks of the network or opens a dialog for. */
        this.complaints = [];
        let received = '';
        this.process.stdio[4].setEncoding('utf8').on('data', text => {
            const messages = (received + text).split('\0');
            received = messages.pop();
            messages.forEach(message => this.receive(JSON.parse(message)));
        });
    }

    receive({id, method, params, result, error}) {
        if ([
                'Runtime.exceptionThrown', 'Runtime.consoleAPICalled', 'Log.entryAdded', 'Page.javascriptDialogOpening'
            ].includes(method) ||
            (method === 'Network.requestWillBeSent' && params.request.url !== this.url))
            this.complaints.push(JSON.stringify(params));
        this.waiting.get(id ?? method)?.(error ? Promise.reject(new Error(error.message)) : result);
    }

    call(method, params = {}) {
        this.process.stdio[3].write(`${JSON.stringify({id: ++this.calls, method, params, sessionId: this.session})}\0`);
        return new Promise(resolve => this.waiting.set(this.calls, resolve));
    }

    async open(file, {width = 1280, scheme = 'light'} = {}) {
        const {targetId} = await this.call('Target.createTarget', {url: 'about:blank'});
        this.session = (await this.call('Target.attachToTarget', {targetId, flatten: true})).sessionId;
        for (const domain of ['Page', 'Runtime', 'Log', 'Network']) await this.call(`${domain}.enable`);
        await this.call(
            'Emulation.setDeviceMetricsOverride', {width, height: 900, deviceScaleFactor: 1, mobile: false});
        await this.call('Emulation.setEmulatedMedia', {features: [{name: 'prefers-color-scheme', value: scheme}]});
        const loaded = new Promise(resolve => this.waiting.set('Page.loadEventFired', resolve));
        await this.call('Page.navigate', {url: this.url = pathToFileURL(file).href});
        await loaded;
        await this.settle();
    }

    /** Runs a function in the page. */
    async run(action, ...args) {
        const {result, exceptionDetails} = await this.call('Runtime.evaluate',
            {expression: `(${action})(...${JSON.stringify(args)})`, returnByValue: true, awaitPromise: true});
        if (exceptionDetails) throw new Error(`${exceptionDetails.exception.description}, for ${args}`);
        return result.value;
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

    mouse(type, x, y) {
        return this.call('Input.dispatchMouseEvent', {type, x, y, button: 'left', clickCount: 1});
    }

    async drag(from, to, y) {
        await this.mouse('mousePressed', from, y);
        await this.mouse('mouseMoved', to, y);
        await this.mouse('mouseReleased', to, y);
        await this.settle();
    }

    async click(selector, words) {
        const {x, y, width, height} = await this.find(selector, words);
        await this.drag(x + width / 2, x + width / 2, y + height / 2);
    }

    async press(...keys) {
        for (const key of keys) {
            const text = key.length === 1 ? key : key === 'Enter' ? '\r' : undefined;
            await this.call('Input.dispatchKeyEvent',
                {type: 'keyDown', key, text, windowsVirtualKeyCode: {Tab: 9, Enter: 13}[key]});
            await this.call('Input.dispatchKeyEvent', {type: 'keyUp', key});
        }
        await this.settle();
    }

    /** From the top of the page to the end of an element. */
    async screenshot(file, selector = 'footer') {
        const clip = await this.run(wanted => {
            scrollTo(0, 0);
            return {
                x: 0,
                y: 0,
                width: innerWidth,
                height: document.querySelector(wanted).getBoundingClientRect().bottom + 10,
                scale: 1
            };
        }, selector);
        fs.writeFileSync(
            file, (await this.call('Page.captureScreenshot', {clip, captureBeyondViewport: true})).data, 'base64');
    }

    async close() {
        this.session = undefined;
        this.call('Browser.close');
        await this.ended;
        fs.rmSync(this.profile, {recursive: true, force: true, maxRetries: 10});
    }
}

/** Opens a page, acts on it, and fails if the page complained. */
async function visit(file, options, act) {
    const browser = new Browser();
    try {
        await browser.open(file, options);
        return await act(browser);
    } finally {
        await browser.close();
        if (browser.complaints.length) {
            console.error(browser.complaints.join('\n'));
            process.exitCode = 1;
        }
    }
}

module.exports = {visit};
