// Shortens the names of functions from the least telling end, so that they fit and still differ.
import {entry} from './format.js';

const NAME_TOKEN =
    /operator\s*(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)|\(anonymous namespace\)|\(\*?[\w[\].]+\)(?=\.)|^<[a-z]+>|->|::|[<>(){}[\]./]|[^<>(){}[\]./:o-]+|./gs;

/**
 * Splits a name into its scopes, each with its separator, and with and without what is in its brackets.
 * @param {string} name
 */
function scopesOf(name) {
    const scopes = [{full: '', bare: '', called: ''}];
    let depth = 0, opener = '';
    for (const token of name.match(NAME_TOKEN) ?? []) {
        const scope = scopes[scopes.length - 1];
        scope.full += token;
        if (token.length === 1 && '<({['.includes(token) && depth++ === 0) opener = token;
        const isHidden = depth > 0 && (opener === '<' || opener === '(' || (opener === '[' && scope.bare !== '')) &&
            !(opener === '<' && scopes.length === 1 && scope.bare === '' && scope.full.startsWith('<'));
        const closes = depth > 0 && token.length === 1 && '>)}]'.includes(token) && --depth === 0;
        const shown = !isHidden ? token : closes ? `${opener}…${token}` : '';
        scope.bare += shown;
        scope.called += isHidden && opener !== '(' ? shown : token;
        if (!depth && ['::', '.', '/'].includes(token)) scopes.push({full: '', bare: '', called: ''});
    }
    return scopes;
}

/** @type {Map<string, string[]>} */
const knownForms = new Map();

/**
 * Ever shorter forms: without template arguments, then without parameters, and then without outer scopes.
 * @param {string} name
 */
function formsOf(name) {
    return entry(knownForms, name, () => {
        const scopes = scopesOf(name), last = scopes[scopes.length - 1].bare;
        const least = /^(\{lambda|operator\s*\(\)|\{\{closure|(func|part|isra|constprop|cold)?\d*$)/.test(last) ? 2 : 1;
        const bare = (/** @type {number} */ count) => scopes.slice(-count).map(scope => scope.bare).join('');
        return [
            name, scopes.map(scope => scope.called).join(''), bare(scopes.length), bare(least + 2), bare(least + 1),
            bare(least)
        ];
    });
}

/**
 * The first word in which a name differs from others like it.
 * @param {string} name @param {string[]} others
 */
function distinction(name, others) {
    const words = (/** @type {string} */ text) => text.match(/[\w$]+|[*&]/g) ?? [], own = words(name);
    const parts = others.filter(other => other !== name).map(other => {
        const theirs = words(other);
        return own.findIndex((word, i) => word !== theirs[i]);
    });
    return [...new Set(parts)].sort((a, b) => a - b).map(at => own[at]).filter(Boolean).slice(-3).join(' ');
}

/** The names that are shown together. */
export class Labels {
    static COMPARED_MAX = 40;
    static isFull = false;

    /** @param {Iterable<string>} names */
    constructor(names) {
        /** @type {Map<string, string[]>} */
        this.sharers = new Map();
        for (const name of new Set(names))
            for (const form of new Set(formsOf(name))) entry(this.sharers, form, () => []).push(name);
    }

    /**
     * The longest form that fits and is no other name's. Else the shortest that tells it apart.
     * @param {string} name @param {number} room in characters
     */
    of(name, room) {
        if (Labels.isFull || name.length <= room) return name;
        const forms = formsOf(name), own = forms.filter(form => (this.sharers.get(form)?.length ?? 0) < 2);
        const fitting = own.find(form => form.length <= room), shortest = own[own.length - 1];
        if (fitting) return fitting;
        const stem = forms.slice(-2).find(form => form.length <= room / 2) ?? forms[forms.length - 1];
        const others = this.sharers.get(stem) ?? [], index = others.indexOf(name);
        if (others.length < 2) return shortest;
        const words = others.length <= Labels.COMPARED_MAX ? others.map(other => distinction(other, others)) : [];
        const isDistinct = words[index] && words.filter(word => word === words[index]).length === 1;
        const marked = `${stem} ‹${isDistinct ? words[index] : `#${index + 1}`}›`;
        return marked.length < shortest.length ? marked : shortest;
    }
}

/** @param {string} name @param {number} [room] */
export const shortName = (name, room = 60) => new Labels([]).of(name, room);
