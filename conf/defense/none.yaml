name: none # requests are honoured as they come
