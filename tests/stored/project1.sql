PRAGMA user_version = 1;
CREATE TABLE changes (id INTEGER PRIMARY KEY, change TEXT);
INSERT INTO changes (change) VALUES
    ('{"do": "label", "name": "wren", "paths": ["examples/a.jpg"]}'),
    ('{"do": "open", "folder": "/survey"}'),
    ('{"do": "label", "name": "robin", "paths": ["/survey/b.jpg"]}'),
    ('{"do": "unlabel", "paths": ["/survey/b.jpg"]}'),
    ('{"do": "label", "name": "owl", "paths": ["/survey/c.jpg"]}'),
    ('{"do": "remove", "name": "owl"}');
