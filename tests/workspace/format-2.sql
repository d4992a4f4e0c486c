BEGIN TRANSACTION;
CREATE TABLE cameras (number INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE crops (
    id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, file TEXT NOT NULL, camera INTEGER,
    track INTEGER REFERENCES tracks
);
INSERT INTO "crops" VALUES(0,'0','00/0.png',NULL,1);
INSERT INTO "crops" VALUES(1,'1','00/1.png',NULL,2);
INSERT INTO "crops" VALUES(2,'2','00/2.png',NULL,3);
INSERT INTO "crops" VALUES(3,'3','00/3.png',NULL,4);
INSERT INTO "crops" VALUES(4,'4','00/4.png',NULL,5);
INSERT INTO "crops" VALUES(5,'5','00/5.png',NULL,6);
INSERT INTO "crops" VALUES(6,'6','00/6.png',NULL,7);
INSERT INTO "crops" VALUES(7,'7','00/7.png',NULL,8);
CREATE TABLE curve (
    model TEXT NOT NULL, answers INTEGER NOT NULL, queries INTEGER NOT NULL, rank1 REAL NOT NULL, map REAL NOT NULL,
    gain REAL NOT NULL, learnt INTEGER NOT NULL
);
CREATE TABLE identities (
    number INTEGER PRIMARY KEY AUTOINCREMENT, origin TEXT UNIQUE, created_at REAL NOT NULL, label TEXT
);
INSERT INTO "identities" VALUES(1,'question:1:0',1.79876219485486841197e+09,NULL);
INSERT INTO "identities" VALUES(2,'question:3:2',1.79876219486894369124e+09,NULL);
INSERT INTO "identities" VALUES(3,'question:5:4',1.79876219489588427542e+09,NULL);
CREATE TABLE log (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, facts TEXT NOT NULL, changes INTEGER NOT NULL,
    given_at REAL NOT NULL, recorded_at REAL NOT NULL,
    question INTEGER REFERENCES questions, annotation INTEGER, annotator INTEGER, verdict TEXT, version TEXT,
    seconds REAL, untouched INTEGER NOT NULL, action TEXT, author TEXT, undoes INTEGER
);
INSERT INTO "log" VALUES(1,'[["same", 1, [0], [], 1, ""]]',1,1.0,1.79876219485539197914e+09,1,101,1,'none','1a4cab44122a',NULL,0,NULL,NULL,NULL);
INSERT INTO "log" VALUES(2,'[["same", 1, [1], [], 1, ""]]',1,2.0,1.7987621948648049832e+09,2,201,1,'ticked','e162e3b5f60f',NULL,0,NULL,NULL,NULL);
INSERT INTO "log" VALUES(3,'[["same", 2, [2], [], 1, ""], ["different", 2, [], [1], 0, ""]]',1,3.0,1.79876219486940884593e+09,3,301,1,'none','ae17842151a6',NULL,0,NULL,NULL,NULL);
INSERT INTO "log" VALUES(4,'[["unsure", -1, [3], [], 1, ""]]',1,4.0,1.79876219488419318202e+09,4,401,1,'unsure','ef400e7d0c4f',NULL,0,NULL,NULL,NULL);
INSERT INTO "log" VALUES(5,'[["same", 3, [4], [], 1, ""], ["different", 3, [], [1, 2], 0, ""]]',1,5.0,1.79876219489633154872e+09,5,501,1,'none','f07d8bf43764',NULL,0,NULL,NULL,NULL);
INSERT INTO "log" VALUES(6,'[["same", 3, [5], [], 1, ""], ["different", 3, [], [1, 2], 0, ""]]',1,6.0,1.79876219490913653378e+09,6,601,1,'ticked','476323fe6569',NULL,0,NULL,NULL,NULL);
INSERT INTO "log" VALUES(7,'[["unusable", -1, [6], [], 1, ""]]',1,7.0,1.79876219492599964148e+09,7,701,1,'unusable','fa6608470d3b',NULL,0,NULL,NULL,NULL);
INSERT INTO "log" VALUES(8,'[["same", 2, [], [1], 4, ""]]',1,1.79876219492982840535e+09,1.79876219492984867095e+09,NULL,NULL,NULL,NULL,NULL,NULL,0,'merge','lead',NULL);
INSERT INTO "log" VALUES(9,'[["named", 3, [], [], 4, "Red hat"]]',0,1.79876219494597148901e+09,1.79876219494598960872e+09,NULL,NULL,NULL,NULL,NULL,NULL,0,'name','lead',NULL);
CREATE TABLE models (
    number INTEGER PRIMARY KEY, state TEXT NOT NULL, trains INTEGER NOT NULL, changes INTEGER NOT NULL,
    requested_at REAL NOT NULL, ended_at REAL, note TEXT
);
CREATE TABLE named (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "named" VALUES('published','{"model":"v0","index":0,"changes":0}');
CREATE TABLE outcomes (
    seq INTEGER PRIMARY KEY REFERENCES log, similarities BLOB NOT NULL, chosen INTEGER NOT NULL
);
INSERT INTO "outcomes" VALUES(2,X'2D2E6F3F',0);
INSERT INTO "outcomes" VALUES(3,X'E8AF753F',-1);
INSERT INTO "outcomes" VALUES(5,X'7EFCC2BD7917E6BD',-1);
INSERT INTO "outcomes" VALUES(6,X'0DF1763F0AD0B5BDBA52CDBD',0);
CREATE TABLE places (
    source TEXT NOT NULL, crop INTEGER NOT NULL REFERENCES crops, footage TEXT NOT NULL, frame INTEGER,
    x INTEGER NOT NULL, y INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL, PRIMARY KEY (crop, source)
);
CREATE TABLE questions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, crop INTEGER REFERENCES crops, identity INTEGER,
    cards TEXT NOT NULL, odds TEXT NOT NULL, round INTEGER NOT NULL, state TEXT NOT NULL, task INTEGER,
    version TEXT, served_at REAL, served_version TEXT
);
INSERT INTO "questions" VALUES(1,'first',0,NULL,'[]','[]',1,'answered',1,'1a4cab44122a',NULL,NULL);
INSERT INTO "questions" VALUES(2,'first',1,NULL,'[]','[]',1,'answered',2,'e162e3b5f60f',NULL,NULL);
INSERT INTO "questions" VALUES(3,'first',2,NULL,'[]','[]',1,'answered',3,'ae17842151a6',NULL,NULL);
INSERT INTO "questions" VALUES(4,'first',3,NULL,'[]','[]',1,'answered',4,'ef400e7d0c4f',NULL,NULL);
INSERT INTO "questions" VALUES(5,'first',4,NULL,'[]','[]',1,'answered',5,'f07d8bf43764',NULL,NULL);
INSERT INTO "questions" VALUES(6,'first',5,NULL,'[]','[]',1,'answered',6,'476323fe6569',NULL,NULL);
INSERT INTO "questions" VALUES(7,'first',6,NULL,'[]','[]',1,'answered',7,'fa6608470d3b',NULL,NULL);
INSERT INTO "questions" VALUES(8,'first',7,NULL,'[]','[]',1,'open',8,'0ff67e3d04de',NULL,NULL);
CREATE TABLE shown (
    question INTEGER NOT NULL REFERENCES questions, version TEXT NOT NULL, content TEXT NOT NULL,
    PRIMARY KEY (question, version)
);
INSERT INTO "shown" VALUES(1,'1a4cab44122a','["1a4cab44122a",[[false,0],[0],1,"",null,false],[],1.0]');
INSERT INTO "shown" VALUES(2,'e162e3b5f60f','["e162e3b5f60f",[[false,1],[1],1,"",null,false],[[[true,1],[0],1,"",0.976,true]],0.024]');
INSERT INTO "shown" VALUES(3,'ae17842151a6','["ae17842151a6",[[false,2],[2],1,"",null,false],[[[true,1],[1,0],2,"",0.982,true]],0.018]');
INSERT INTO "shown" VALUES(4,'ef400e7d0c4f','["ef400e7d0c4f",[[false,3],[3],1,"",null,false],[[[true,1],[1,0],2,"",0.715,true],[[true,2],[2],1,"",0.275,false]],0.011]');
INSERT INTO "shown" VALUES(5,'f07d8bf43764','["f07d8bf43764",[[false,4],[4],1,"",null,false],[[[true,1],[0,1],2,"",0.0,false],[[true,2],[2],1,"",0.0,false]],1.0]');
INSERT INTO "shown" VALUES(6,'476323fe6569','["476323fe6569",[[false,5],[5],1,"",null,false],[[[true,3],[4],1,"",0.983,true],[[true,1],[0,1],2,"",0.0,false],[[true,2],[2],1,"",0.0,false]],0.017]');
INSERT INTO "shown" VALUES(7,'fa6608470d3b','["fa6608470d3b",[[false,6],[6],1,"",null,false],[[[true,3],[4,5],2,"",0.983,true],[[true,1],[0,1],2,"",0.0,false],[[true,2],[2],1,"",0.0,false]],0.017]');
INSERT INTO "shown" VALUES(8,'0ff67e3d04de','["0ff67e3d04de",[[false,7],[7],1,"",null,false],[[[true,3],[5,4],2,"",0.986,true],[[true,1],[0,1],2,"",0.0,false],[[true,2],[2],1,"",0.0,false]],0.014]');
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
INSERT INTO "tracks" VALUES(1,'d2dce42b3d5d9fdf1577e50d79edf98111502740a99f36e34f57bc920841688c');
INSERT INTO "tracks" VALUES(2,'078ed2f1206fcd2decf76f1e291eead1acf1bc14441f6c4117556c0c1e3bcc08');
INSERT INTO "tracks" VALUES(3,'e760cfd8564594a8b6d2c836d4433fa9ebd04783edf503fa6e613439b6e773ec');
INSERT INTO "tracks" VALUES(4,'9b569cde3ca6799ac205725a77aade0a8c00a79dcc8ea379375680090a28ff71');
INSERT INTO "tracks" VALUES(5,'5aa8e4e5323db85431c0f7605be5c620f37ac26305000d763d23f8d37359dee8');
INSERT INTO "tracks" VALUES(6,'cffe4fdf1292325e0d4e44c10c50e9cb539cfbf7eaf08b0df46676df5ab504db');
INSERT INTO "tracks" VALUES(7,'45b3bd059d581ae4c9d510ada363e26bba3dd7bd672997b00b66efae9a1d05ab');
INSERT INTO "tracks" VALUES(8,'d7098e1efbe24cc24d32a7af526c80252f75837256623ff35d354c0e8ed04059');
CREATE TABLE trails (
    track INTEGER PRIMARY KEY REFERENCES tracks, sequence TEXT NOT NULL, boxes BLOB NOT NULL, stride INTEGER NOT NULL
);
CREATE INDEX sources_by_crop ON sources (crop);
CREATE INDEX questions_by_state ON questions (state);
CREATE INDEX questions_by_kind ON questions (kind);
CREATE INDEX questions_by_crop ON questions (crop);
CREATE INDEX log_by_question ON log (question);
CREATE INDEX log_by_annotation ON log (annotation);
CREATE INDEX log_of_corrections ON log (seq) WHERE action IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('questions',8);
INSERT INTO "sqlite_sequence" VALUES('identities',3);
INSERT INTO "sqlite_sequence" VALUES('log',9);
COMMIT;
