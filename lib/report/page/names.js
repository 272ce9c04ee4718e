// Shortens the names of functions from the least telling end, so that they fit and still differ.
import {entry, hashOf} from './format.js';

const NAME_TOKEN =
    /operator\s*(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)|\(anonymous namespace\)|\(\*?[\w[\].]+\)(?=\.)|^<[a-z]+>|->|::|[<>(){}[\]./]|[^<>(){}[\]./:o-]+|./gs;

/** A part that means nothing without the one before: a lambda, a constructor, or a compiler's suffix. */
const DEPENDENT_PART =
    /^(\{|operator\s*\(\)|<\w+>|0x|lambda\$|(func|gowrap|part|isra|constprop|cold|lto_priv|llvm|so)?\d*\.?$)/;

/**
 * Splits a name at its separators. Each part is given with and without its arguments and parameters.
 * @param {string} name
 */
function partsOf(name) {
    const parts = [{full: '', bare: '', called: ''}];
    let depth = 0, opener = '', hides = false;
    for (const token of name.match(NAME_TOKEN) ?? []) {
        const part = parts[parts.length - 1];
        if (token.length === 1 && '<({['.includes(token) && depth++ === 0)
            [opener, hides] = [token, token !== '{' && part.full !== ''];
        const isHidden = depth > 0 && hides;
        const closes = depth > 0 && token.length === 1 && '>)}]'.includes(token) && --depth === 0;
        const shown = !isHidden ? token : closes ? `${opener}…${token}` : '';
        part.full += token;
        part.bare += shown;
        part.called += isHidden && opener !== '(' ? shown : token;
        if (!depth && ['::', '.', '/'].includes(token)) parts.push({full: '', bare: '', called: ''});
    }
    return parts;
}

/**
 * The parts, with each dependent one joined to the one before.
 * @param {string} name
 */
function scopesOf(name) {
    if (/\+0x[0-9a-f]+$/.test(name)) return [{bare: name, called: name}];
    /** @type {{bare: string, called: string}[]} */
    const scopes = [];
    for (const {full, bare, called} of partsOf(name)) {
        const scope = (DEPENDENT_PART.test(full) && scopes.pop()) || {bare: '', called: ''};
        // Rust's "<Type as Trait>" has paths of its own.
        scope.bare += full.startsWith('0x') ? '' : full[0] === '<' ? bare.replace(/\b\w+::(?=\w)/g, '') : bare;
        scope.called += called;
        scopes.push(scope);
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
        const scopes = scopesOf(name);
        const bare = (/** @type {number} */ count) => scopes.slice(-count).map(scope => scope.bare).join('');
        return [name, scopes.map(scope => scope.called).join(''), bare(scopes.length), bare(3), bare(2), bare(1)];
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
        const marked = `${stem} ‹${isDistinct ? words[index] : `#${hashOf(name).slice(-4)}`}›`;
        return marked.length < shortest.length ? marked : shortest;
    }
}

/** @param {string} name @param {number} [room] */
export const shortName = (name, room = 60) => new Labels([]).of(name, room);
