// The table of functions, and the callers and callees of the one that is chosen.
import {byId, code, fill, keepFocus, keyed, linkButton, make, numberCell, quiet, table} from './dom.js';
import {counted, duration, entry, heaviestFirst, percent, sum, whenChanged} from './format.js';
import {Labels} from './names.js';
import {Profiles} from './profiles.js';
import {Code} from './recording.js';
import {SourceView} from './source.js';
import {selfFrame} from './stacks.js';
import {View} from './view.js';

/** @typedef {import('./recording.js').SourceLocation} SourceLocation */
/** @typedef {import('./stacks.js').Stack} Stack */

/** @typedef {{code: Code, self: number, ns: number, stack: number, sites: Map<SourceLocation, {site: SourceLocation, ns: number}>}} FunctionRow */

/**
 * Self and total times as in `top`, in which recursion counts once. `sites` has the time of each function's own lines.
 * @param {Stack[]} stacks
 */
export function functionRows(stacks) {
    /** @type {Map<Code, FunctionRow>} */
    const rows = new Map();
    stacks.forEach((stack, number) => {
        const self = selfFrame(stack);
        for (let at = stack.frames.length; at-- > 0;) {
            const site = stack.frames[at], {code} = site;
            if (!code.module) continue;
            let row = rows.get(code);
            if (!row) rows.set(code, row = {code, self: 0, ns: 0, stack: -1, sites: new Map()});
            if (row.stack === number) continue;
            row.stack = number;
            row.ns += stack.ns;
            row.self += code === self.code ? stack.ns : 0;
            if (site.file)
                entry(row.sites, site, () => ({site, ns: 0})).ns += code === self.code ? stack.ns : stack.ns * 1e-6;
        }
    });
    return rows;
}

/**
 * The direct callers (-1) or callees (1) of a function, with the time of the stacks in which they are that.
 * @param {Stack[]} stacks @param {Code} code @param {number} direction
 */
function neighboursOf(stacks, code, direction) {
    /** @type {Map<Code, {code: Code, ns: number, stack: Stack | undefined}>} */
    const found = new Map();
    for (const stack of stacks) {
        stack.frames.forEach((site, at) => {
            const other = site.code === code ? stack.frames[at + direction]?.code : undefined;
            /** @type {{ns: number, stack: Stack | undefined} | undefined} */
            const row = other?.module ? entry(found, other, () => ({code: other, ns: 0, stack: undefined})) : undefined;
            if (!row || row.stack === stack) return;
            row.stack = stack;
            row.ns += stack.ns;
        });
    }
    return heaviestFirst(found);
}

export class FunctionTable {
    static STEP = 100;
    static NEIGHBOURS_MAX = 200;

    /** @param {View} view @param {SourceView} source @param {Profiles} profiles */
    constructor(view, source, profiles) {
        this.view = view;
        this.source = source;
        this.profiles = profiles;
        /** @type {Stack[]} */
        this.stacks = [];
        this.rows = functionRows([]);
        this.total = 0;
        this.filter = make('input', {
            type: 'search',
            placeholder: 'Filter',
            ariaLabel: 'Filter functions',
            autocomplete: 'off',
            oninput: () => view.set({filter: this.filter.value, rows: ''}, true)
        });
        this.count = quiet();
        fill(byId('function-tools'), this.filter, this.count);
        this.drawIfChanged =
            whenChanged((/** @type {unknown[]} */..._) => keepFocus(byId('function-rows'), () => this.drawRows()));
        this.chooseIfChanged = whenChanged((/** @type {unknown[]} */..._) => this.drawChosen());
    }

    /** @param {Stack[]} stacks */
    show(stacks) {
        const {view} = this;
        if (stacks !== this.stacks) this.rows = functionRows(this.stacks = stacks);
        this.total = sum(stacks, stack => stack.ns);
        if (this.filter.value !== view.get('filter')) this.filter.value = view.get('filter');
        this.drawIfChanged(stacks, Labels.isFull, ...['filter', 'sort', 'rows', 'function'].map(key => view.get(key)));
        this.chooseIfChanged(stacks, Labels.isFull, view.get('function'), view.get('filter'), view.get('sort'));
    }

    sorted() {
        const wanted = this.view.get('filter').toLowerCase(), byTotal = this.view.get('sort') === 'total';
        return [...this.rows.values()]
            .filter(({code}) => !wanted || code.name.toLowerCase().includes(wanted))
            .sort((a, b) => byTotal ? b.ns - a.ns || a.self - b.self : b.self - a.self || b.ns - a.ns);
    }

    /** @param {Code} code @param {string} label @param {boolean} [movesFocus] */
    nameCell(code, label, movesFocus = false) {
        const button = linkButton(label, () => {
            this.view.set({function: code.id});
            if (movesFocus) byId('function').focus();
        });
        button.onkeydown = event => {
            if (event.key !== 'ArrowRight' || event.altKey) return;
            this.view.set({function: code.id});
            byId('function').focus();
        };
        return make('td', {className: 'name'}, keyed(button, code.id));
    }

    /** @param {FunctionRow} row */
    sourceLink({sites}) {
        const site = heaviestFirst(sites)[0]?.site;
        return site?.recording && this.source.link(site.recording, site.file, site.line);
    }

    drawRows() {
        const {view, total} = this, all = this.sorted(),
                     shown = all.slice(0, Number(view.get('rows')) || FunctionTable.STEP);
        const labels = new Labels(shown.map(row => row.code.name));
        const heading = (/** @type {string} */ words, /** @type {string} */ sort) => {
            const isSorted = view.get('sort') === sort;
            return make('th', {className: 'number', colSpan: 2, ariaSort: isSorted ? 'descending' : 'none'},
                keyed(linkButton(isSorted ? `${words} ▼` : words, () => view.set({sort})), words));
        };
        const rows = shown.map(
            row => make('tr', {className: row.code.id === view.get('function') ? 'chosen' : ''},
                ...[row.self, row.ns].flatMap(ns => [numberCell(percent(ns / total)), numberCell(duration(ns))]),
                this.nameCell(row.code, labels.of(row.code.name, 46)),
                make('td', {}, this.sourceLink(row) || quiet(row.code.module))));
        fill(this.count,
            `${
                counted(
                    all.length, 'function')} with CPU time. The key → leads from a name to its callers and callees.`);
        fill(byId('function-rows'),
            make('table', {},
                make('colgroup', {},
                    ...[3.6, 4.4, 3.8, 4.4, 0, 9].map(rem => make('col', {style: {width: rem ? `${rem}rem` : ''}}))),
                make('tr', {}, heading('Self', ''), heading('Total', 'total'), make('th', {}, 'Function'),
                    make('th', {}, 'Hottest line')),
                ...rows),
            all.length > shown.length &&
                keyed(linkButton(`${all.length - shown.length} more…`, () => view.set({rows: 3 * shown.length})),
                    'more'));
    }

    /** @param {string} heading @param {FunctionRow} row @param {number} direction */
    neighbourTable(heading, row, direction) {
        const all = neighboursOf(this.stacks, row.code, direction), shown = all.slice(0, FunctionTable.NEIGHBOURS_MAX);
        const labels = new Labels(shown.map(it => it.code.name));
        return make('div', {className: heading.toLowerCase()},
            make('h3', {}, heading, ' ', quiet(all.length ? 'by their share of its total' : 'none')),
            table([],
                shown.map(({code, ns}) => make('tr', {}, numberCell(percent(ns / row.ns)), numberCell(duration(ns)),
                              this.nameCell(code, labels.of(code.name, 36), true)))),
            all.length > shown.length && quiet(`and ${all.length - shown.length} more`));
    }

    drawChosen() {
        const id = this.view.get('function'),
              row = id ? [...this.rows.values()].find(it => it.code.id === id) : this.sorted()[0];
        if (!row) return fill(byId('function'), id && quiet('The chosen function has no samples here.'));
        fill(byId('function'), make('p', {className: 'full-name', tabIndex: 0}, code(row.code.name)),
            make('p', {}, `In ${row.code.module}: ${duration(row.self)} itself, ${duration(row.ns)} with its callees.`),
            make('div', {className: 'tools'},
                make('button', {onclick: () => this.profiles.reveal(row.code)}, 'Show in the flame graph'),
                this.sourceLink(row)),
            this.neighbourTable('Callers', row, -1), this.neighbourTable('Callees', row, 1));
    }
}
