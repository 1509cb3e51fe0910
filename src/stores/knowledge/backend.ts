import type { TermIndex, Tokenized } from "../memories/term-search.js";

export interface DocumentRow {
  /** Unique in its partition. */
  readonly name: string;
  /** The prefix under which its folder is indexed. It is null for a document that was given. */
  readonly folder: string | null;
  /** A file with this stamp is not read again. An empty one matches no file. */
  readonly stamp: string;
  /** Of its content. */
  readonly hash: string;
}

export interface PassageRow {
  /** Of its page, heading and text. A passage that keeps its key keeps its number and its vector. */
  readonly key: string;
  readonly page: number | null;
  readonly heading: string | null;
  readonly text: string;
  /** Each occurs once. */
  readonly tokens: readonly string[];
}

export interface StoredPassage extends Pick<PassageRow, "page" | "heading" | "text"> {
  /** It is never used again. */
  readonly number: number;
  readonly partition: string;
  readonly document: string;
}

/** Both forms are null for a text that the embedder refused. */
export interface VectorRow {
  readonly number: number;
  readonly bytes: Buffer | null;
  readonly signs: Buffer | null;
}

export interface Candidate {
  readonly number: number;
  readonly bytes: Buffer;
}

/** What differs between databases. A partition holds one tenant's documents, or the shared ones. Each call is atomic. */
export interface KnowledgeBackend extends TermIndex<Tokenized> {
  /** Creates or migrates the tables. */
  open(): Promise<void>;
  /** All of the partition's, or those with these names. */
  documents(partition: string, names?: readonly string[]): Promise<DocumentRow[]>;
  replace(partition: string, document: DocumentRow, passages: readonly PassageRow[]): Promise<void>;
  /** Sets the folder and the stamp, if the document still has this hash. */
  restamp(partition: string, document: DocumentRow): Promise<void>;
  /** Whether it existed. */
  remove(partition: string, name: string): Promise<boolean>;
  /** Clears what removed documents have left in indexes and logs, as far as the database allows. */
  scrub(): Promise<void>;
  /** Those that still exist on these partitions, all as of one moment. */
  passages(partitions: readonly string[], numbers: readonly number[]): Promise<StoredPassage[]>;
  /** The numbers of passages that have not been embedded in this space. */
  missing(partition: string, space: string, limit: number): Promise<number[]>;
  /** Replaces the vectors of those passages that still exist. */
  place(partition: string, space: string, vectors: readonly VectorRow[]): Promise<void>;
  /** The vectors of this space whose signs differ least from these. */
  shortlist(partitions: readonly string[], space: string, signs: Buffer, limit: number): Promise<Candidate[]>;
  close(): Promise<void>;
}
