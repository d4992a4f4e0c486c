BEGIN TRANSACTION;
CREATE TABLE answers (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, crop INTEGER REFERENCES crops,
    verdict TEXT NOT NULL, identity INTEGER NOT NULL, others TEXT NOT NULL, weight INTEGER NOT NULL, name TEXT NOT NULL,
    question INTEGER REFERENCES questions, annotation INTEGER, annotator INTEGER,
    given_at REAL NOT NULL, recorded_at REAL NOT NULL, seconds REAL, untouched INTEGER NOT NULL,
    said_new INTEGER NOT NULL, correction INTEGER, action TEXT, author TEXT
);
INSERT INTO "answers" VALUES(1,0,'person',1,'',0,'',1,101,1,1.0,1.79871250745813345906e+09,NULL,0,1,NULL,NULL,NULL);
INSERT INTO "answers" VALUES(2,1,'person',1,'',0,'',2,201,1,2.0,1.79871250747132372859e+09,NULL,0,0,NULL,NULL,NULL);
INSERT INTO "answers" VALUES(3,2,'person',2,'1',0,'',3,301,1,3.0,1.79871250747272109983e+09,NULL,0,1,NULL,NULL,NULL);
INSERT INTO "answers" VALUES(4,3,'unsure',-1,'',0,'',4,401,1,4.0,1.79871250748013210294e+09,NULL,0,0,NULL,NULL,NULL);
INSERT INTO "answers" VALUES(5,4,'person',3,'1 2',0,'',5,501,1,5.0,1.7987125074840166569e+09,NULL,0,1,NULL,NULL,NULL);
INSERT INTO "answers" VALUES(6,5,'person',3,'',0,'',6,601,1,6.0,1.79871250748511433601e+09,NULL,0,0,NULL,NULL,NULL);
INSERT INTO "answers" VALUES(7,6,'unusable',-1,'',0,'',7,701,1,7.0,1.79871250748588919644e+09,NULL,0,0,NULL,NULL,NULL);
INSERT INTO "answers" VALUES(8,NULL,'same',2,'1',2,'',NULL,NULL,NULL,1.79871250749569106105e+09,1.79871250749571228028e+09,NULL,0,0,8,'merge','lead');
INSERT INTO "answers" VALUES(9,NULL,'named',3,'',2,'Red hat',NULL,NULL,NULL,1.79871250749662327768e+09,1.7987125074966421127e+09,NULL,0,0,9,'name','lead');
CREATE TABLE cameras (number INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE crops (
    id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, file TEXT NOT NULL, camera INTEGER,
    track INTEGER REFERENCES tracks
);
INSERT INTO "crops" VALUES(0,'0','00/0.png',NULL,NULL);
INSERT INTO "crops" VALUES(1,'1','00/1.png',NULL,NULL);
INSERT INTO "crops" VALUES(2,'2','00/2.png',NULL,NULL);
INSERT INTO "crops" VALUES(3,'3','00/3.png',NULL,NULL);
INSERT INTO "crops" VALUES(4,'4','00/4.png',NULL,NULL);
INSERT INTO "crops" VALUES(5,'5','00/5.png',NULL,NULL);
INSERT INTO "crops" VALUES(6,'6','00/6.png',NULL,NULL);
INSERT INTO "crops" VALUES(7,'7','00/7.png',NULL,NULL);
CREATE TABLE curve (
    model TEXT NOT NULL, answers INTEGER NOT NULL, queries INTEGER NOT NULL, rank1 REAL NOT NULL, map REAL NOT NULL,
    gain REAL NOT NULL, learnt INTEGER NOT NULL
);
CREATE TABLE identities (
    number INTEGER PRIMARY KEY AUTOINCREMENT, origin TEXT UNIQUE, creator INTEGER, created_at REAL NOT NULL,
    label TEXT
);
INSERT INTO "identities" VALUES(1,'question:1:0',1,1.79871250745780706398e+09,NULL);
INSERT INTO "identities" VALUES(2,'question:3:2',1,1.79871250747247028354e+09,NULL);
INSERT INTO "identities" VALUES(3,'question:5:4',1,1.79871250748367428784e+09,NULL);
CREATE TABLE models (
    number INTEGER PRIMARY KEY, state TEXT NOT NULL, trains INTEGER NOT NULL, changes INTEGER NOT NULL,
    requested_at REAL NOT NULL, ended_at REAL, note TEXT
);
CREATE TABLE named (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "named" VALUES('published','{"model": "v0", "index": 0, "changes": 0}');
CREATE TABLE outcomes (
    seq INTEGER PRIMARY KEY REFERENCES answers, similarities BLOB NOT NULL, chosen INTEGER NOT NULL
);
INSERT INTO "outcomes" VALUES(2,X'2C2E6F3F',0);
INSERT INTO "outcomes" VALUES(3,X'E7AF753F',-1);
INSERT INTO "outcomes" VALUES(5,X'91FCC2BD8F17E6BD',-1);
INSERT INTO "outcomes" VALUES(6,X'0CF1763F2FD0B5BDD552CDBD',0);
CREATE TABLE questions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, crop INTEGER REFERENCES crops, lineup TEXT,
    round INTEGER NOT NULL, state TEXT NOT NULL, task INTEGER, served_at REAL
);
INSERT INTO "questions" VALUES(1,'first',0,NULL,1,'answered',1,NULL);
INSERT INTO "questions" VALUES(2,'first',1,NULL,1,'answered',2,NULL);
INSERT INTO "questions" VALUES(3,'first',2,NULL,1,'answered',3,NULL);
INSERT INTO "questions" VALUES(4,'first',3,NULL,1,'answered',4,NULL);
INSERT INTO "questions" VALUES(5,'first',4,NULL,1,'answered',5,NULL);
INSERT INTO "questions" VALUES(6,'first',5,NULL,1,'answered',6,NULL);
INSERT INTO "questions" VALUES(7,'first',6,NULL,1,'answered',7,NULL);
INSERT INTO "questions" VALUES(8,'first',7,NULL,1,'open',8,NULL);
CREATE TABLE sources (
    path TEXT NOT NULL, crop INTEGER NOT NULL REFERENCES crops, camera INTEGER, PRIMARY KEY (path, crop)
);
INSERT INTO "sources" VALUES('/crops/0',0,NULL);
INSERT INTO "sources" VALUES('/crops/1',1,NULL);
INSERT INTO "sources" VALUES('/crops/2',2,NULL);
INSERT INTO "sources" VALUES('/crops/3',3,NULL);
INSERT INTO "sources" VALUES('/crops/4',4,NULL);
INSERT INTO "sources" VALUES('/crops/5',5,NULL);
INSERT INTO "sources" VALUES('/crops/6',6,NULL);
INSERT INTO "sources" VALUES('/crops/7',7,NULL);
CREATE TABLE together (one INTEGER NOT NULL, other INTEGER NOT NULL, PRIMARY KEY (one, other));
CREATE TABLE tracks (id INTEGER PRIMARY KEY, origin TEXT NOT NULL UNIQUE);
CREATE INDEX sources_by_crop ON sources (crop);
CREATE INDEX questions_by_state ON questions (state);
CREATE INDEX questions_by_kind ON questions (kind);
CREATE INDEX questions_by_crop ON questions (crop);
CREATE INDEX answers_by_crop ON answers (crop);
CREATE INDEX answers_by_question ON answers (question);
CREATE INDEX answers_by_annotation ON answers (annotation);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('questions',8);
INSERT INTO "sqlite_sequence" VALUES('identities',3);
INSERT INTO "sqlite_sequence" VALUES('answers',9);
COMMIT;
